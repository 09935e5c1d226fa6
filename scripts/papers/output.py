"""Markdown tables and figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))


def deviation(values: Any) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0


def mean_and_deviation(values: Any) -> str:
    return f"{np.mean(values):.1f}" + (f" ± {deviation(values):.1f}" if len(values) > 1 else "")


def canvas(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=110, layout="constrained")


def save_accuracies(accuracies: dict[str, Any], title: str, path: Path) -> None:
    """A dot for each method's mean, with the deviation over the splits."""
    figure = canvas(6.5, 1 + 0.3 * len(accuracies))
    axes = figure.subplots()
    means, errors = ([measure(values) for values in accuracies.values()] for measure in (np.mean, deviation))
    axes.errorbar(means, list(accuracies), xerr=errors, fmt="o", capsize=3)
    axes.set(title=title, xlabel="mean class accuracy (%)", ylim=(len(means) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    figure.savefig(path)
