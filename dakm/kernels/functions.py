"""Kernel functions: how a view is prepared, and how two sets of its rows are compared.

A new kind of kernel is one subclass of `KernelFunction`, or of `Distance`, with a `name` and the method `compare`. That
name is then what users ask for, and what stores and models record.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from dakm.arrays import Features, Floats, is_sparse
from dakm.compiled.euclidean import Points
from dakm.deferred import sp
from dakm.errors import InputError
from dakm.kernels import histograms, sparse_sums
from dakm.kernels.finite import check_finite
from dakm.kernels.lazy import Kernel
from dakm.kernels.preparation import Moments, Preparation

FUNCTIONS: dict[str, type["KernelFunction"]] = {}
# With fewer features than this, float64 products cost no more than the rest of a tile.
FEW_FEATURES = 64
# Sparse rows that are fuller than this, and no wider than that, are compared faster as dense ones.
SPARSE_SHARE, WIDEST_DENSE = 0.1, 4096


class KernelFunction:
    """A similarity between the rows of one view, with the constants that training has given it."""

    name: ClassVar[str]
    by_name: ClassVar[bool] = True  # whether users ask for it by its name
    takes: ClassVar[tuple[str, ...]] = ()  # the keys of `kernel_params` that it understands
    is_distance: ClassVar[bool] = False
    takes_sparse: ClassVar[bool] = False  # whether `compare` may be given CSR arrays
    histograms: ClassVar[bool] = False  # whether it needs features ≥ 0, which are then never shifted or z-scored

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FUNCTIONS[cls.name] = cls

    def __init__(self, view: str, preparation: Preparation, parameters: dict[str, float]) -> None:
        self.view, self.preparation, self.parameters = view, preparation, parameters

    def compare(self, left: Features, right: Features) -> Floats:
        """The matrix (left rows, right rows) between prepared features."""
        raise NotImplementedError

    def constants(self) -> dict[str, Any]:
        """What is saved of it, beside its name."""
        return {"view": self.view, "preparation": self.preparation, "parameters": self.parameters}

    @classmethod
    def fit(cls, view: str, moments: Moments, standardize: bool, given: Mapping[str, float]) -> Self:
        own = {key: value for key, value in given.items() if key in cls.takes}
        if cls.histograms:
            return cls(view, Preparation(precise=False), own)
        scale = moments.z_scale() if standardize else cls.plain_scale(moments, own)
        offset = moments.mean if cls.centres(moments, scale) else None
        return cls(view, Preparation(offset, scale, cls.needs_float64(moments, scale, own)), own)

    @classmethod
    def plain_scale(cls, moments: Moments, given: Mapping[str, float]) -> Floats | None:
        """A factor for features that are not standardised, which changes no kernel."""
        return None

    @classmethod
    def centres(cls, moments: Moments, scale: Floats | None) -> bool:
        """Whether the features are shifted to mean zero. `scale` is given if they are standardised."""
        return scale is not None

    @classmethod
    def needs_float64(cls, moments: Moments, scale: Floats | None, given: Mapping[str, float]) -> bool:
        return True

    def kernels(self, name: str, matrix: str, given: Mapping[str, float]) -> list[Kernel]:
        """The kernels that its matrix gives."""
        return [Kernel(name, matrix)]

    def shares_distances(self, other: "KernelFunction") -> bool:
        """Whether the other function's matrix can serve this one, too."""
        return self.is_distance and type(self).compare is type(other).compare

    def check(self, features: Features, first_row: int = 0) -> None:
        """Refuse values that this function cannot take."""
        check_finite(features, f"View '{self.view}'", first_row)
        if self.histograms and features.shape[0] and features.min() < 0:
            row, column = (int(at[0]) for at in (features < 0).nonzero())
            raise InputError(
                f"View '{self.view}' has the negative value {features[row, column]:g} in column {column} (row "
                f"{first_row + row}), and the {self.name} kernel needs histograms. Use kernel 'rbf' for this view."
            )

    def dense_width(self, features: Features) -> int:
        """How many numbers a prepared row takes; 0 if the rows stay sparse."""
        return 0 if is_sparse(features) and self.takes_sparse and self.preparation.keeps_sparse else features.shape[1]

    def prepare(self, features: Features) -> Features:
        if sp.issparse(features) and not self.takes_sparse:
            features = features.toarray()
        return self.preparation.apply(features, np.float64 if self.preparation.precise else np.float32)

    def comparer(self, right: Features) -> Callable[[Features], Floats]:
        """`compare` with these rows, for many calls."""
        return lambda left: self.compare(left, right)

    def mean(self, prepared: Features) -> float | None:
        """The mean of the matrix between these rows and themselves, if there is a formula for it."""
        return None

    def entries(self, left: Features, right: Features, comparer: Callable[[Features], Floats] | None = None) -> Floats:
        """`compare`, as float32 and checked. `comparer` is that of `right`, if there is one already."""
        with np.errstate(over="ignore", invalid="ignore"):
            out = (comparer or self.comparer(right))(left).astype(np.float32, copy=False)
        if not (math.isfinite(out.max()) and (self.is_distance or math.isfinite(out.min()))):
            raise InputError(
                f"View '{self.view}' gives kernel values beyond float32's range. Rescale or standardise it."
            )
        return out


class Distance(KernelFunction):
    """A distance D, whose kernel is exp(−D / mean D), or exp(−gamma · D)."""

    is_distance = True
    takes: ClassVar[tuple[str, ...]] = ("gamma",)

    @classmethod
    def plain_scale(cls, moments: Moments, given: Mapping[str, float]) -> Floats | None:
        """Distances in tiny or huge units would leave float32's range."""
        total = moments.total_variance(None)
        return None if given or not total or 1e-16 < total < 1e16 else np.array([total**-0.5])

    @classmethod
    def centres(cls, moments: Moments, scale: Floats | None) -> bool:
        """Shifting changes no distance, and keeps float32 from cancelling. Sparse rows are spared if possible."""
        return not moments.sparse or moments.far_from_zero(scale)

    def kernels(self, name: str, matrix: str, given: Mapping[str, float]) -> list[Kernel]:
        return [Kernel(name, matrix, 1.0, given.get("gamma"))]

    def entries(self, left: Features, right: Features, comparer: Callable[[Features], Floats] | None = None) -> Floats:
        out = super().entries(left, right, comparer)
        if left is right:
            np.fill_diagonal(out, 0)  # which rounding would leave a little above
        return out


def _dot(left: Features, right: Features) -> Floats:
    product = left @ right.T
    return product.toarray() if sp.issparse(product) else product


def _squared_norms(features: Features) -> Floats:
    return (features * features).sum(axis=1) if sp.issparse(features) else np.vecdot(features, features)


def squared_distances(left: Features, right: Features) -> Floats:
    if not is_sparse(left) and not is_sparse(right):
        return Points(right).squared_distances(left)
    out = _dot(left, right)
    out *= -2
    out += _squared_norms(left)[:, None]
    out += _squared_norms(right)
    return np.maximum(out, 0, out=out)


def _by_density(dense: Any, sparse: Any, left: Features, right: Features) -> Floats:
    """Call the one of two equal functions that is faster on these rows."""
    stored, size = (
        sum(one.nnz if sp.issparse(one) else one.size for one in (left, right)),
        left.shape[0] + right.shape[0],
    )
    if stored < SPARSE_SHARE * size * left.shape[1] or (sp.issparse(right) and right.shape[1] > WIDEST_DENSE):
        return sparse(sp.csr_array(left), sp.csr_array(right))
    near = left.toarray() if sp.issparse(left) else left
    return dense(near, near if left is right else right.toarray() if sp.issparse(right) else right)


class Gaussian(Distance):
    name, takes_sparse = "rbf", True

    def compare(self, left: Features, right: Features) -> Floats:
        return squared_distances(left, right)

    def comparer(self, right: Features) -> Callable[[Features], Floats]:
        points = None if is_sparse(right) else Points(right)
        return lambda left: (
            points.squared_distances(left) if points and not is_sparse(left) else self.compare(left, right)
        )

    def mean(self, prepared: Features) -> float:
        return 2 * Moments(prepared).total_variance(None)

    @classmethod
    def needs_float64(cls, moments: Moments, scale: Floats | None, given: Mapping[str, float]) -> bool:
        return moments.width <= FEW_FEATURES or given.get("gamma", 0) * moments.total_variance(scale) > 10


class MultiScale(Gaussian):
    """Nine Gaussians exp(−2ʲ · D / mean D), from one matrix of distances."""

    name, takes = "multiscale", ()

    def kernels(self, name: str, matrix: str, given: Mapping[str, float]) -> list[Kernel]:
        return [Kernel(f"{name}:2^{j}", matrix, 2.0**j) for j in range(-3, 6)]


class ChiSquared(Distance):
    name, histograms, takes_sparse = "chi2", True, True

    def prepare(self, features: Features) -> Features:
        """Each row is scaled to sum to 1."""
        if sp.issparse(features):
            sums = (features := super().prepare(features)).sum(axis=1)
            features.data /= np.repeat(np.where(sums > 0, sums, 1), np.diff(features.indptr))
            return features
        sums = features.sum(axis=1, keepdims=True, dtype=np.float64)
        return np.divide(features, np.where(sums > 0, sums, 1), out=np.empty(features.shape, np.float32))

    def compare(self, left: Features, right: Features) -> Floats:
        return _by_density(histograms.chi2, sparse_sums.chi2, left, right)


class Laplacian(Distance):
    name, takes_sparse = "laplacian", True

    def compare(self, left: Features, right: Features) -> Floats:
        return _by_density(histograms.cityblock, sparse_sums.cityblock, left, right)

    @classmethod
    def needs_float64(cls, moments: Moments, scale: Floats | None, given: Mapping[str, float]) -> bool:
        return False


class Intersection(KernelFunction):
    name, histograms, takes_sparse = "intersection", True, True

    def compare(self, left: Features, right: Features) -> Floats:
        return _by_density(histograms.intersection, sparse_sums.intersection, left, right)


class Linear(KernelFunction):
    name, takes_sparse = "linear", True

    @classmethod
    def centres(cls, moments: Moments, scale: Floats | None) -> bool:
        """Shifting changes no linear SVM, but it does change the AKM, so it is done only where digits would be lost."""
        return scale is not None or moments.far_from_zero(scale)

    def compare(self, left: Features, right: Features) -> Floats:
        return _dot(left, right)


class Polynomial(KernelFunction):
    name, takes, takes_sparse = "poly", ("gamma", "degree", "coef0"), True

    def compare(self, left: Features, right: Features) -> Floats:
        given = {"gamma": 1 / left.shape[1], "coef0": 1.0, "degree": 3} | self.parameters
        return (given["gamma"] * _dot(left, right) + given["coef0"]) ** given["degree"]
