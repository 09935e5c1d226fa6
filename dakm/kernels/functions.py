"""From features to matrices: distances, which are exponentiated on read, and kernels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from dakm.arrays import Features, Floats
from dakm.errors import InputError
from dakm.kernels import histograms


@dataclass(frozen=True)
class Measure:
    """How one matrix comes from a view's features. The constants are from training rows alone."""

    view: str
    metric: str
    offset: Floats | None = None  # features become (x − offset) · scale
    scale: Floats | None = None
    precise: bool = True  # products in float64
    polynomial: tuple[float, float, float] | None = None  # gamma, coef0, degree

    @property
    def keeps_sparse(self) -> bool:
        return self.metric in BY_PRODUCTS and self.offset is None

    def check(self, features: Features, first_row: int = 0) -> None:
        """Refuse values that this measure cannot take."""
        check_finite(features, f"View '{self.view}'", first_row)
        if self.metric in NON_NEGATIVE and features.shape[0] and features.min() < 0:
            row, column = (int(at[0]) for at in (features < 0).nonzero())
            raise InputError(
                f"View '{self.view}' has the negative value {features[row, column]:g} in column {column} (row "
                f"{first_row + row}), and the {self.metric} kernel needs histograms. Use kernel 'rbf' for this view."
            )

    def prepare(self, features: Features) -> Features:
        """The features as `between` takes them."""
        dtype = np.float64 if self.metric in BY_PRODUCTS and self.precise else np.float32
        if sp.issparse(features):
            if self.keeps_sparse:
                return sp.csr_array(features if self.scale is None else features * self.scale, dtype=np.float64)
            features = features.toarray()
        if self.offset is not None:
            features = features - self.offset.astype(np.result_type(features, dtype))
        if self.scale is not None:
            features = features * self.scale
        if self.metric == "chi2":
            sums = features.sum(axis=1, keepdims=True, dtype=np.float64)
            features = np.divide(features, np.where(sums > 0, sums, 1), out=np.empty(features.shape, dtype))
        return np.ascontiguousarray(features, dtype=dtype)

    def between(self, left: Features, right: Features) -> Floats:
        """The float32 matrix between two sets of prepared features."""
        with np.errstate(over="ignore", invalid="ignore"):
            out = METRICS[self.metric](left, right)
            if self.polynomial is not None:
                gamma, coef0, degree = self.polynomial
                out = (gamma * out + coef0) ** degree
            out = out.astype(np.float32, copy=False)
            if self.metric != "chi2" and not (np.isfinite(out.max()) and np.isfinite(out.min())):  # χ² ≤ 2
                raise InputError(
                    f"View '{self.view}' gives kernel values beyond float32's range. Rescale or standardise it."
                )
        return out


def _dot(left: Features, right: Features) -> Floats:
    product = left @ right.T
    return product.toarray() if sp.issparse(product) else product


def _squared_norms(features: Features) -> Floats:
    return (features * features).sum(axis=1) if sp.issparse(features) else np.vecdot(features, features)


def _sqeuclidean(left: Features, right: Features) -> Floats:
    out = _dot(left, right)
    out *= -2
    out += _squared_norms(left)[:, None]
    out += _squared_norms(right)
    return np.maximum(out, 0, out=out)


METRICS: dict[str, Callable[[Features, Features], Floats]] = {
    "sqeuclidean": _sqeuclidean,
    "dot": _dot,
    "chi2": histograms.chi2,
    "cityblock": histograms.cityblock,
    "intersection": histograms.intersection,
}
BY_PRODUCTS = ("sqeuclidean", "dot")
NON_NEGATIVE = ("chi2", "intersection")
FLOAT32_MAX = float(np.finfo(np.float32).max)


def check_finite(values: Features, what: str, first_row: int = 0, first_column: int = 0) -> None:
    """Name the first entry that is NaN, infinite or too large for float32."""
    stored = values.data if sp.issparse(values) else values
    if not stored.size or -FLOAT32_MAX <= float(stored.min()) <= float(stored.max()) <= FLOAT32_MAX:
        return
    bad = ~(np.abs(stored) <= FLOAT32_MAX)
    at = int(bad.argmax())
    row, column = (
        (axis[at] for axis in values.tocoo().coords) if sp.issparse(values) else np.unravel_index(at, bad.shape)
    )
    value = float(values[row, column])
    found = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}, beyond float32's range,"
    raise InputError(
        f"{what} has {found} at row {first_row + row}, column {first_column + column} (counting from 0). "
        "Every entry must be a finite number."
    )
