"""What is done to a view's features before they are compared. Every constant comes from training rows alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from dakm.arrays import Features, Floats


@dataclass(frozen=True)
class Preparation:
    """Features become (x − offset) · scale."""

    offset: Floats | None = None
    scale: Floats | None = None
    precise: bool = True  # whether products of features need float64

    @property
    def keeps_sparse(self) -> bool:
        return self.offset is None

    def apply(self, features: Features, dtype: type) -> Features:
        if sp.issparse(features):
            if self.keeps_sparse:
                return sp.csr_array(features if self.scale is None else features * self.scale, dtype=np.float64)
            features = features.toarray()
        if self.offset is not None:
            features = features - self.offset.astype(np.result_type(features, dtype))
        if self.scale is not None:
            features = features * self.scale
        return np.ascontiguousarray(features, dtype=dtype)


class Moments:
    """The mean and the variance of each column of the training rows, computed when they are first asked for."""

    def __init__(self, training: Features) -> None:
        self.sparse, self.width = sp.issparse(training), training.shape[1]
        self.training = training.astype(np.float64) if self.sparse else training

    @cached_property
    def mean(self) -> Floats:
        return self.training.mean(axis=0, dtype=np.float64)

    @cached_property
    def variance(self) -> Floats:
        if self.sparse:
            return np.maximum((self.training * self.training).mean(axis=0) - self.mean**2, 0)
        pieces = (self.training[start : start + 256] - self.mean for start in range(0, len(self.training), 256))
        return np.sum([np.einsum("ij,ij->j", piece, piece) for piece in pieces], axis=0) / len(self.training)

    def z_scale(self) -> Floats:
        """What gives each column a deviation of 1, unless it is constant."""
        return 1 / np.sqrt(np.where(self.variance > (1e-12 * self.mean) ** 2, self.variance, 1))

    def total_variance(self, scale: Floats | None) -> float:
        return float((self.variance * (1 if scale is None else scale**2)).sum())

    def far_from_zero(self, scale: Floats | None) -> bool:
        """Whether float32 would lose the features' digits unless they were centred."""
        return ((self.mean * (1 if scale is None else scale)) ** 2).sum() > 1e3 * self.total_variance(scale)
