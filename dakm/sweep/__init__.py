"""Sweeps: many methods and parameters over a store's splits, kept in a folder from which they resume."""

from dakm.sweep.folder import read_results
from dakm.sweep.results import Results, RunSummary
from dakm.sweep.runner import run_sweep

__all__ = ["Results", "RunSummary", "read_results", "run_sweep"]
