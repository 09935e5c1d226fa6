"""The preparations that `kernel="auto"` tries for a view. No one of them is right for every table.

A few wild cells move none of their constants, and none depends on the unit in which a whole view is measured.
"""

from dataclasses import replace

import numpy as np

from dakm.arrays import Features, Floats, ratio
from dakm.deferred import sp
from dakm.kernels.functions import FEW_FEATURES, Gaussian
from dakm.kernels.preparation import Moments, Preparation

AUTO = "auto"
# The share of a column's values, at either end, that does not count for its centre and deviation.
TAILS = 0.02
# Values are squeezed to within this many deviations.
LIMIT = 3.0
# With more columns than this, a row's length says more about the sample's size than about its kind.
MANY_COLUMNS = 30


def prepared_distances(view: str, training: Features, standardize: bool | None = None) -> dict[str, Gaussian]:
    """By name, squared distances whose mean is 1 on the training rows. The safest comes first.

    With `standardize`, all of them give the columns equal weight; with False, none does.
    """
    if sp.issparse(training) and training.shape[1] <= FEW_FEATURES:
        training = training.toarray()
    sparse, wide = sp.issparse(training), training.shape[1] > MANY_COLUMNS
    values = training.data if sparse else training
    counts = (values < 0).sum() <= TAILS / 4 * values.size
    centre, deviation = _robust_moments(training)
    z_scores = Preparation(centre, ratio(np.ones(1), deviation), limit=LIMIT)
    raw = Preparation(centre, _in_units_of_the_view(deviation), limit=LIMIT)
    scaled, unscaled = {"z-scores": z_scores}, {"raw": raw}
    if counts:
        roots = Preparation(root=True, unit=wide)
        centre, deviation = _robust_moments(roots.apply(training, np.float64))
        unscaled["square roots"] = replace(
            roots, then=Preparation(centre, _in_units_of_the_view(deviation), limit=LIMIT)
        )
        if wide and not sparse and deviation.any():
            damped = Preparation(centre, 1 / np.sqrt(deviation + 0.1 * deviation.mean()), unit=True)
            scaled["correlations"] = replace(roots, then=damped)
    elif wide:
        scaled["correlations"] = replace(z_scores, unit=True)
    chosen = {None: scaled | unscaled, True: scaled, False: unscaled}[standardize]
    order = sorted(chosen, key=lambda name: name != ("square roots" if sparse else "z-scores"))
    return {name: Gaussian(view, _with_mean_distance_one(chosen[name], training), {}) for name in order}


def _robust_moments(features: Features) -> tuple[Floats | None, Floats]:
    """Each column's winsorised mean and deviation. Sparse columns keep their zeros, so they get no centre."""
    if sp.issparse(features):
        cap = np.quantile(np.abs(features.data), 1 - TAILS / 4, method="lower") if features.nnz else 0
        capped = sp.csr_array((np.clip(features.data, -cap, cap), features.indices, features.indptr), features.shape)
        return None, np.sqrt(Moments(capped).variance)
    ordered = np.sort(np.ascontiguousarray(features.T, np.result_type(features, np.float32)))
    cut = min(max(1, round(TAILS * len(features))), (len(features) - 1) // 4)
    low, high = ordered[:, [cut]], ordered[:, [-1 - cut]]
    # A column that is constant but for a few rows, such as a rare category, has nothing else.
    inner = np.where(low < high, np.clip(ordered, low, high), ordered) - low
    size = np.maximum(inner[:, -1], -inner[:, 0]).astype(float)
    inner /= np.where(size > 0, size, 1).astype(inner.dtype)[:, None]
    return low[:, 0] + size * inner.mean(axis=1), size * inner.std(axis=1)


def _in_units_of_the_view(deviation: Floats) -> Floats:
    largest = deviation.max()
    return np.array([1 / (largest * np.linalg.norm(deviation / largest)) if largest else 1.0])


def _with_mean_distance_one(preparation: Preparation, training: Features) -> Preparation:
    moments = Moments(preparation.apply(training, np.float32))
    scale = np.array([(2 * moments.total_variance(None) or 1) ** -0.5])
    last = Preparation(None if moments.sparse else moments.mean, scale)
    return replace(preparation.followed_by(last), precise=training.shape[1] <= FEW_FEATURES)
