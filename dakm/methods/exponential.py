"""The kernel exp(−‖x − z‖) between dense float32 rows."""

import numpy as np

from dakm.arrays import Floats
from dakm.compiled.decay import decayed
from dakm.compiled.euclidean import Points

# Entries that are worked on at a time, so that they stay in cache between their two passes.
STRIP = 2**17


def exponential_kernel(left: Floats, right: Floats) -> Floats:
    out, height = np.empty((len(left), len(right)), np.float32), 6 * max(STRIP // max(6 * len(right), 1), 8)
    points = Points(right)
    for top in range(0, len(left), height):
        decayed(points.squared_distances(left[top : top + height]), 1, root=True, out=out[top : top + height])
    if left is right:
        np.fill_diagonal(out, 1)
    return out
