"""One prediction from several, by non-negative least squares on held-out samples (Breiman 1996)."""

import numpy as np

from dakm.arrays import Floats
from dakm.methods.calibration import Calibration
from dakm.quadratic import nonnegative_minimum

# The penalty on ‖w‖², in units of one sample's squared error. It shares weight among predictions that do about as well.
PENALTY = 4.0


def stack(scores: Floats, y: Floats, weights: Floats) -> Calibration:
    """Fit scores (count, m, columns) to y (m, columns), with weights that the columns share and an intercept each."""
    if not len(y):
        return Calibration(np.zeros(len(scores)), np.zeros(y.shape[1]))
    shares = weights / weights.sum()
    means, mean, roots = shares @ scores, shares @ y, np.sqrt(shares)[:, None]
    centred, target = ((scores - means[:, None]) * roots).reshape(len(scores), -1), ((y - mean) * roots).ravel()
    gram, products = centred @ centred.T, centred @ target
    found = np.zeros(len(scores))
    if gram.diagonal().max() > 1e-12 * (target @ target) > 0:
        found = nonnegative_minimum(gram, products)
        if len(scores) > 1:
            error = np.sum((target - found @ centred) ** 2) / y.size
            found = nonnegative_minimum(gram + PENALTY * error * np.eye(len(scores)), products)
    return Calibration(found, mean - found @ means)
