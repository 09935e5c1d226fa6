"""A quick pass over square matrices: their checks, means and diagonals."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm.arrays import Floats
from dakm.digest import digest
from dakm.kernels.checks import checked_tile
from dakm.kernels.lazy import Kernels
from dakm.runtime import Runtime


@dataclass(frozen=True)
class Survey:
    mean: float
    diagonal: Floats
    fingerprint: str  # of the contents, if it was asked for


def survey(kernels: Kernels, runtime: Runtime, *, check: bool = False, fingerprint: bool = False) -> list[Survey]:
    """One per kernel. A distance kernel without a rate is its distances; `check` is for such raw matrices only."""
    panels = range(len(kernels.panels(kernels.rows)))
    items = [(at, panel) for at in range(len(kernels.kernels)) for panel in panels]
    parts = runtime.map(partial(_survey_panel, kernels, check, fingerprint), items, "check")
    found = []
    for start in range(0, len(parts), len(panels)):
        totals, diagonals, prints = zip(*parts[start : start + len(panels)], strict=True)
        found.append(Survey(sum(totals) / len(kernels) ** 2, np.concatenate(diagonals), digest(prints)))
    return found


def _survey_panel(
    kernels: Kernels, check: bool, fingerprint: bool, item: tuple[int, int]
) -> tuple[float, Floats, list]:
    at, panel = item
    kernel, panels = kernels.kernels[at], kernels.panels(kernels.rows)[panel:]
    total, prints = 0.0, []
    for columns in panels:
        if check:
            samples = kernels.rows[panels[0]], kernels.rows[columns]
            tile = checked_tile(kernels.matrices, kernel.matrix, kernel.from_distance, *samples)
        else:
            [(_, tile)] = kernels.read([at], panels[0], columns)
        if columns == panels[0]:
            diagonal = tile.diagonal().copy()
        row_means = tile @ np.full(tile.shape[1], 2.0**-10, np.float32)  # scaled, so that the sums fit float32
        total += (1 if columns == panels[0] else 2) * 2.0**10 * row_means.sum(dtype=np.float64)
        prints += [digest(tile)] if fingerprint else []
    return total, diagonal, prints
