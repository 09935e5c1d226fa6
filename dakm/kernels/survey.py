"""A quick pass over square matrices for their means and diagonals, and on the way their checks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dakm import cancel
from dakm.arrays import Floats
from dakm.digest import digest
from dakm.kernels.checks import ROUNDING, check_tile
from dakm.kernels.lazy import Kernel, KernelArray
from dakm.kernels.probes import SCALE, Probed, probe
from dakm.kernels.sources import TILE, as_float32, has_plain_rows
from dakm.runtime import Runtime

# Columns that are read at a time. Memory serves long rows faster than it does tiles.
PIECE = 16 * TILE
# Entries whose probes are held at a time, at a byte for every 64.
MOST_PROBED = 2**32


@dataclass(frozen=True)
class Survey:
    mean: float
    diagonal: Floats
    fingerprint: str = ""  # of the contents, if it was asked for


def survey(kernels: KernelArray, runtime: Runtime) -> list[Survey]:
    """One per kernel, from the upper triangle. A distance kernel without a rate is its distances."""
    panels = range(len(kernels.panels(kernels.rows)))
    items = [(at, panel) for at in range(len(kernels.kernels)) for panel in panels]
    parts = runtime.map(partial(_survey_panel, kernels), items, "check", kernels.entries)
    found = []
    for start in range(0, len(parts), len(panels)):
        totals, diagonals = zip(*parts[start : start + len(panels)], strict=True)
        found.append(Survey(sum(totals) / len(kernels) ** 2, np.concatenate(diagonals)))
    return found


def _survey_panel(kernels: KernelArray, item: tuple[int, int]) -> tuple[float, Floats]:
    at, panel = item
    panels, total = kernels.panels(kernels.rows)[panel:], 0.0
    for columns in panels:
        [(_, tile)] = kernels.read([at], panels[0], columns)
        if columns == panels[0]:
            diagonal = tile.diagonal().copy()
        row_sums = tile @ np.full(tile.shape[1], SCALE, np.float32)
        total += (1 if columns == panels[0] else 2) * row_sums.sum(dtype=np.float64) / SCALE
    return total, diagonal


@dataclass(frozen=True)
class _Panel:
    probed: Probed
    diagonal: Floats
    prints: list[str]  # of its tiles from the diagonal on


def inspect(kernels: KernelArray, runtime: Runtime, *, fingerprint: bool = False) -> list[Survey]:
    """Survey users' own matrices whole, and refuse any that is not finite and symmetric."""
    m, found = len(kernels), []
    tops, count = range(0, m, TILE), max(1, MOST_PROBED // m**2)
    for first in range(0, len(kernels.kernels), count):
        some = kernels.kernels[first : first + count]
        items = [(kernel.matrix, top) for kernel in some for top in tops]
        parts = runtime.map(partial(_inspect_panel, kernels, fingerprint), items, "check", len(some) * m * m)
        found += [_verdict(kernels, one, parts[at * len(tops) :][: len(tops)]) for at, one in enumerate(some)]
    return found


def _inspect_panel(kernels: KernelArray, fingerprint: bool, item: tuple[str, int]) -> _Panel:
    name, top = item
    rows, prints = kernels.rows[top : top + TILE], []
    probed = Probed.zeros(len(rows), len(kernels))
    for left in range(0, len(kernels), PIECE):
        cancel.check()
        entries = kernels.source.original(name, rows, kernels.rows[left : left + PIECE])
        entries = entries if has_plain_rows(entries) else as_float32(entries)
        probe(entries, left, probed)
        if left <= top < left + PIECE:
            diagonal = as_float32(entries.diagonal(top - left)[None].copy())[0]
        if fingerprint:
            upper = range(max(top - left, 0), entries.shape[1], TILE)
            prints += [digest(as_float32(entries[:, start : start + TILE])) for start in upper]
    return _Panel(probed, diagonal, prints)


def _verdict(kernels: KernelArray, kernel: Kernel, panels: list[_Panel]) -> Survey:
    """Only tiles whose probes differ from those of their mirror images are compared entry by entry."""
    down, across, totals, sizes, negatives = zip(*(panel.probed for panel in panels), strict=True)
    diagonal, tops = np.concatenate([panel.diagonal for panel in panels]), np.arange(0, len(kernels), TILE)
    with np.errstate(invalid="ignore"):
        differences = np.maximum.reduceat(np.abs(np.vstack(down) - np.transpose(across)), tops)
        allowed = 0.5 * ROUNDING * np.maximum(np.array(sizes) / TILE**2, SCALE * np.abs(diagonal[tops, None]))
        sound = (
            (differences <= allowed) & (allowed < np.inf) & ((np.array(negatives) == 0) | (not kernel.from_distance))
        )
    for pair in np.argwhere(np.triu(~(sound & sound.T))):
        cancel.check()
        rows, columns = (kernels.rows[top : top + TILE] for top in tops[pair])
        check_tile(kernels.source, kernel.matrix, kernel.from_distance, rows, columns)
    return Survey(np.sum(totals) / SCALE / len(kernels) ** 2, diagonal, digest([panel.prints for panel in panels]))
