"""The pairwise sums that no matrix product gives: χ², city block and intersection."""

from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.jit import jit

# Columns done at a time: their features, transposed, stay in cache while the rows pass.
STRIP = 256
# Stands for the reciprocal of an empty bin. A product of four still fits float32.
EMPTY = np.float32(1e9)


def _padded(features: Floats, rows: int, fill: float | np.float32) -> Floats:
    """With `rows` rows and one more feature, which rounds loops up to their stride."""
    padded = np.full((rows, features.shape[1] + 1), fill, np.float32)
    padded[: len(features), :-1] = features
    return padded


def _pairwise(loop: Any, left: Floats, right: Floats, fill: float | np.float32, *scratch: Indices) -> Floats:
    """Run a compiled loop on padded `left` and on `right` cut into transposed strips, (strips, d + 1, STRIP)."""
    count = -(-len(right) // STRIP)
    strips = _padded(right, count * STRIP, fill).reshape(count, STRIP, -1).transpose(0, 2, 1)
    sums = np.zeros((len(left), count, STRIP), np.float32)
    loop(_padded(left, len(left), fill), np.ascontiguousarray(strips), sums, *scratch)
    return sums.reshape(len(left), -1)[:, : len(right)]


@jit
def _harmonic_sums(left: Floats, strips: Floats, out: Floats, bins: Indices) -> None:
    """Σ 1 / (u + v) over the features, for reciprocals u of `left` and v of `strips`; `bins` is scratch."""
    d, width = left.shape[1] - 1, strips.shape[2]
    for strip in range(len(strips)):
        columns = strips[strip]
        for i in range(len(left)):
            row, total, count = left[i], out[i, strip], 0
            for k in range(d):  # An empty bin adds nothing, whatever the other histogram holds.
                bins[count] = k
                count += row[k] < 0.99 * EMPTY
            for k in range(count, count + 4):
                bins[k] = d
            for at in range(0, count, 4):
                k0, k1, k2, k3 = bins[at], bins[at + 1], bins[at + 2], bins[at + 3]
                u0, u1, u2, u3 = row[k0], row[k1], row[k2], row[k3]
                v0, v1, v2, v3 = columns[k0], columns[k1], columns[k2], columns[k3]
                for j in range(width):
                    # Four fractions over one denominator, because division is the slow operation.
                    a, b, c, e = u0 + v0[j], u1 + v1[j], u2 + v2[j], u3 + v3[j]
                    ab, ce = a * b, c * e
                    total[j] += ((a + b) * ce + (c + e) * ab) / (ab * ce)


@jit
def _absolute_sums(left: Floats, strips: Floats, out: Floats) -> None:
    d, width = left.shape[1] - 1, strips.shape[2]
    for strip in range(len(strips)):
        columns = strips[strip]
        for i in range(len(left)):
            total = out[i, strip]
            for k in range(0, d, 2):
                u0, u1, v0, v1 = left[i, k], left[i, k + 1], columns[k], columns[k + 1]
                for j in range(width):
                    total[j] += abs(u0 - v0[j]) + abs(u1 - v1[j])


def chi2(left: Floats, right: Floats) -> Floats:
    """Σ (x − z)² / (x + z) = Σx + Σz − 4 Σ 1 / (1/x + 1/z), for rows that sum to at most 1."""
    inverses = (1 / np.maximum(side, 1 / EMPTY) for side in (left, right))
    out = _pairwise(_harmonic_sums, next(inverses), next(inverses), EMPTY, np.empty(left.shape[1] + 4, np.uint32))
    out *= -4
    out += left.sum(axis=1)[:, None]
    out += right.sum(axis=1)
    return np.maximum(out, 0, out=out)


def cityblock(left: Floats, right: Floats) -> Floats:
    return _pairwise(_absolute_sums, left, right, 0)


def intersection(left: Floats, right: Floats) -> Floats:
    """Σ min(x, z) = ½ (Σx + Σz − Σ |x − z|)."""
    return np.maximum((left.sum(axis=1)[:, None] + right.sum(axis=1) - cityblock(left, right)) / 2, 0)
