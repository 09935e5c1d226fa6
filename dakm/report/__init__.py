"""Pictures of a model or a sweep: plain Matplotlib functions, and one HTML page that holds them all."""

from dakm.report.held_out import plot_importance
from dakm.report.kernels import plot_alignment, plot_block_weights, plot_kernel_weights, plot_support
from dakm.report.page import write_report
from dakm.report.sweeps import plot_comparison
from dakm.report.validation import plot_confusion, plot_precision_recall, plot_predictions, plot_validation

__all__ = [
    "plot_alignment",
    "plot_block_weights",
    "plot_comparison",
    "plot_confusion",
    "plot_importance",
    "plot_kernel_weights",
    "plot_precision_recall",
    "plot_predictions",
    "plot_support",
    "plot_validation",
    "write_report",
]
