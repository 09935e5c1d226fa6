"""Cutting space into parts of similar size, by recursive 2-means, and finding the parts that a point is near."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.compiled.jit import jit_sums

# Rows that a cut's direction is found from, and the steps of 2-means.
CUT_ROWS, STEPS = 500, 4


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. A child below 0 is the leaf ~child. With no node there is one leaf."""

    directions: Floats  # (nodes, dimensions) float32, of length 1
    thresholds: Floats  # (nodes,) float32
    children: Indices  # (nodes, 2) for the points below and above the threshold

    @property
    def leaves(self) -> int:
        return len(self.thresholds) + 1

    @classmethod
    def grow(cls, points: Floats, size: float) -> Self:
        """Leaves of about `size` of these points, which come in random order. Equal points stay in one leaf."""
        directions, thresholds, children, leaves = list[Floats](), list[float](), list[list[int]](), 0
        pending = [(np.arange(len(points)), [0], 0)]
        while pending:
            rows, parent, side = pending.pop()
            parts = round(len(rows) / size)
            if parts < 2 or (cut := _cut(points, rows, (parts // 2) / parts)) is None:
                parent[side], leaves = ~leaves, leaves + 1
                continue
            parent[side], (direction, threshold, above) = len(children), cut
            directions.append(direction)
            thresholds.append(threshold)
            children.append([0, 0])
            pending += [(rows[above], children[-1], 1), (rows[~above], children[-1], 0)]
        shape = len(directions), points.shape[1]
        return cls(
            np.array(directions, np.float32).reshape(shape),
            np.array(thresholds, np.float32),
            np.array(children, np.int64).reshape(-1, 2),
        )

    def route(self, points: Floats, others: int = 0) -> tuple[Indices, Floats]:
        """Each point's leaf, then `others` that lie across its nearest cuts, and how far it is from those.

        Both are (points, 1 + others). Where there is no further leaf, it is −1 at an infinite distance.
        """
        leaves, gaps = np.full((len(points), 1 + others), -1), np.full((len(points), 1 + others), np.inf, np.float32)
        leaves[:, 0] = gaps[:, 0] = 0
        if len(self.thresholds):
            _route(
                np.array(points, np.float32, order="C"), self.directions, self.thresholds, self.children, leaves, gaps
            )
        return leaves, gaps


def _cut(points: Floats, rows: Indices, share: float) -> tuple[Floats, float, Indices] | None:
    """The direction between two means, with the threshold that leaves about `share` of the rows below it."""
    some = points[rows[:CUT_ROWS]]
    if not np.ptp(some, axis=0).any():
        some = np.vstack([some, points[rows[(points[rows] != some[0]).any(axis=1)][:CUT_ROWS]]])
    some = some - some.mean(axis=0)
    direction = some[np.vecdot(some, some).argmax()]
    for _ in range(STEPS):  # Power steps first, since 2-means would keep a lone far point as one of its means.
        direction = (some @ direction) @ some
        direction /= np.linalg.norm(direction) or 1
    for _ in range(STEPS):
        above = some @ direction > 0
        direction = (above - np.float32(above.mean())) @ some
        direction /= np.linalg.norm(direction) or 1
    along = points[rows] @ direction
    ordered = np.sort(along)
    # Only where the points are clearly apart, or rounding would decide the side of equal ones.
    if not len(places := np.flatnonzero(np.diff(ordered) > 1e-5 * max(np.abs(ordered[[0, -1]]).max(), 1e-3))):
        return None
    at = places[np.abs(places + 1 - share * len(rows)).argmin()]
    threshold = float(ordered[at] + ordered[at + 1]) / 2
    return direction, threshold, along > threshold


@jit_sums
def _route(
    points: Floats, directions: Floats, thresholds: Floats, children: Indices, leaves: Indices, gaps: Floats
) -> None:
    """On the way to its own leaf, a point notes the branches behind its nearest cuts. Then it goes down those."""
    last = leaves.shape[1] - 1
    for i in range(len(points)):
        for k in range(last + 1):
            node = leaves[i, k]
            while node >= 0:
                margin = -thresholds[node]
                for j in range(points.shape[1]):
                    margin += directions[node, j] * points[i, j]
                side = np.int64(margin > 0)
                if k == 0 and last and abs(margin) < gaps[i, last]:
                    at = last
                    while at > 1 and abs(margin) < gaps[i, at - 1]:
                        leaves[i, at], gaps[i, at] = leaves[i, at - 1], gaps[i, at - 1]
                        at -= 1
                    leaves[i, at], gaps[i, at] = children[node, 1 - side], abs(margin)
                node = children[node, side]
            leaves[i, k] = ~node if gaps[i, k] < np.inf else -1
