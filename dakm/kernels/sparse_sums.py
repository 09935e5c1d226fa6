"""χ², city block and intersection between sparse rows, at a cost that follows the columns that two rows share."""

import numpy as np

from dakm.arrays import Features, Floats, Indices
from dakm.compiled.jit import jit

HARMONIC, SMALLER = range(2)


def chi2(left: Features, right: Features) -> Floats:
    """Σ (x − z)² / (x + z) = Σx + Σz − 4 Σ xz / (x + z)."""
    return np.maximum(left.sum(axis=1)[:, None] + right.sum(axis=1) - 4 * _over_shared(left, right, HARMONIC), 0)


def cityblock(left: Features, right: Features) -> Floats:
    """Σ |x − z| = Σ|x| + Σ|z| − 2 Σ min(|x|, |z|), the last over the entries of equal sign."""
    return np.maximum(abs(left).sum(axis=1)[:, None] + abs(right).sum(axis=1) - 2 * intersection(left, right), 0)


def intersection(left: Features, right: Features) -> Floats:
    return _over_shared(left, right, SMALLER)


def _over_shared(left: Features, right: Features, term: int) -> Floats:
    """The right side's entries are sorted by column, so that each entry on the left finds its partners in one run."""
    order = np.argsort(right.indices, kind="stable")
    columns, rows = right.indices[order], np.repeat(np.arange(right.shape[0]), np.diff(right.indptr))[order]
    starts, ends = (np.searchsorted(columns, left.indices, side) for side in ("left", "right"))
    out, indptr = np.zeros((left.shape[0], right.shape[0])), left.indptr.astype(np.int64)
    _add_terms(indptr, left.data.astype(float), starts, ends, rows, right.data[order].astype(float), term, out)
    return out


@jit
def _add_terms(
    indptr: Indices,
    values: Floats,
    starts: Indices,
    ends: Indices,
    rows: Indices,
    others: Floats,
    term: int,
    out: Floats,
) -> None:
    for i in range(len(out)):
        for entry in range(indptr[i], indptr[i + 1]):
            x = values[entry]
            for partner in range(starts[entry], ends[entry]):
                z = others[partner]
                if x * z > 0:
                    out[i, rows[partner]] += x * z / (x + z) if term == HARMONIC else min(abs(x), abs(z))
