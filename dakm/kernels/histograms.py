"""The pairwise sums that no matrix product gives: χ², city block and intersection. Features are float32."""

from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.compiled.jit import helper, jit
from dakm.compiled.lanes import WIDTH, aligned, load, spread, store

# Samples and features of the right side that are done at a time: they stay in the nearest cache while the rows pass.
STRIP, DEPTH = 2 * WIDTH, 160
# Stands for an empty bin. A product of four reciprocals still fits float32.
EMPTY = np.float32(1e-9)


def _pairwise(loop: Any, left: Floats, right: Floats, *scratch: Any) -> Floats:
    """Run a compiled loop for each DEPTH features. If both sides are one, it makes only the upper half."""
    same, (left, right) = left is right, (np.require(side, np.float32, ("C", "W")) for side in (left, right))
    sums = aligned((len(left), -(-len(right) // STRIP) * STRIP), np.float32, np.empty)
    strip = aligned((DEPTH + 1, STRIP), np.float32)  # The last feature stays empty, and rounds loops up.
    for first in range(0, left.shape[1], DEPTH):
        loop(left, right, first, same, strip, sums, *scratch)
    sums = sums[:, : len(right)]
    for top in range(STRIP, len(right) if same else 0, STRIP):
        sums[top : top + STRIP, :top] = sums[:top, top : top + STRIP].T
    return sums


@helper
def _cut_strip(right: Floats, column: int, first: int, strip: Floats) -> None:
    for j in range(STRIP):
        features = right[min(column + j, len(right) - 1), first : first + DEPTH]
        for k in range(len(features)):
            strip[k, j] = features[k]


@helper
def _put(out: Floats, at: int, sums: Any, first: int) -> None:
    store(out, at, sums + load(out, at) if first else sums)


@helper
def _four_fractions(a: Any, b: Any, c: Any, d: Any) -> Any:
    """1/a + 1/b + 1/c + 1/d over one denominator, because division is the slow operation."""
    ab = a * b
    abc = ab * c
    return (((a + b) * c + ab) * d + abc) / (abc * d)


@jit
def _chi2(
    left: Floats, right: Floats, first: int, same: bool, v: Floats, out: Floats, bins: Indices, reciprocals: Floats
) -> None:
    """Each row of the last two is scratch, and ends with the count and the sum of the bins that are not empty."""
    depth, one = min(DEPTH, left.shape[1] - first), spread(np.float32(1))
    for i in range(len(left)):
        features, k, u, count, mass = left[i, first:], bins[i], reciprocals[i], np.uint32(0), np.float32(0)
        for at in range(depth):  # An empty bin adds no fraction, whatever the other histogram holds.
            k[count], u[count] = at * STRIP, features[at]
            count, mass = np.uint32(count + (features[at] > EMPTY)), mass + features[at]
        for at in range(count, count + WIDTH):
            k[at], u[at] = DEPTH * STRIP, EMPTY
        for at in range(0, count, WIDTH):
            store(u, at, one / load(u, at))
        k[-1], u[-1] = count, mass
    for column in range(0, len(right), STRIP):
        _cut_strip(right, column, first, v)
        near_mass = far_mass = one * 0
        for at in range(0, depth * STRIP, STRIP):
            near, far = load(v, at), load(v, at + WIDTH)
            near_mass, far_mass = near_mass + near, far_mass + far
            store(v, at, one / max(near, EMPTY))
            store(v, at + WIDTH, one / max(far, EMPTY))
        for i in range(min(len(left), column + STRIP) if same else len(left)):
            k, u, near, far = bins[i], reciprocals[i], one * 0, one * 0
            for at in range(0, np.int64(k[-1]), 4):
                k0, k1, k2, k3 = k[at], k[at + 1], k[at + 2], k[at + 3]
                u0, u1, u2, u3 = u[at], u[at + 1], u[at + 2], u[at + 3]
                near = near + _four_fractions(load(v, k0) + u0, load(v, k1) + u1, load(v, k2) + u2, load(v, k3) + u3)
                k0, k1, k2, k3 = k0 + WIDTH, k1 + WIDTH, k2 + WIDTH, k3 + WIDTH
                far = far + _four_fractions(load(v, k0) + u0, load(v, k1) + u1, load(v, k2) + u2, load(v, k3) + u3)
            _put(out[i], column, max(near_mass + u[-1] - near * 4, 0), first)
            _put(out[i], column + WIDTH, max(far_mass + u[-1] - far * 4, 0), first)


@jit
def _cityblock(left: Floats, right: Floats, first: int, same: bool, v: Floats, out: Floats) -> None:
    for column in range(0, len(right), STRIP):
        _cut_strip(right, column, first, v)
        for i in range(min(len(left), column + STRIP) if same else len(left)):
            features = left[i, first : first + DEPTH]
            near = far = spread(np.float32(0))
            for k in range(len(features)):
                near = near + abs(load(v, k * STRIP) - features[k])
                far = far + abs(load(v, k * STRIP + WIDTH) - features[k])
            _put(out[i], column, near, first)
            _put(out[i], column + WIDTH, far, first)


def chi2(left: Floats, right: Floats) -> Floats:
    """Σ (x − z)² / (x + z) = Σx + Σz − 4 Σ 1 / (1/x + 1/z), for rows that sum to at most 1."""
    shape = len(left), DEPTH + WIDTH + 1
    return _pairwise(_chi2, left, right, np.empty(shape, np.uint16), np.empty(shape, np.float32))


def cityblock(left: Floats, right: Floats) -> Floats:
    return _pairwise(_cityblock, left, right)


def intersection(left: Floats, right: Floats) -> Floats:
    """Σ min(x, z) = ½ (Σx + Σz − Σ |x − z|)."""
    return np.maximum((left.sum(axis=1)[:, None] + right.sum(axis=1) - cityblock(left, right)) / 2, 0)
