"""What is done to a view's features before they are compared. Every constant comes from training rows alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dakm.arrays import Features, Floats
from dakm.deferred import sp


@dataclass(frozen=True)
class Preparation:
    """Features become (x − offset) · scale, with the optional steps around that in the order of the fields."""

    offset: Floats | None = None
    scale: Floats | None = None  # for each column, or one for all
    precise: bool = True  # whether products of features need float64
    root: bool = False  # first take square roots, keeping the signs
    limit: float | None = None  # squeeze z to z / √(1 + z² / limit²)
    unit: bool = False  # scale each row to length 1
    then: "Preparation | None" = None

    @property
    def keeps_sparse(self) -> bool:
        return self.offset is None and (self.then is None or self.then.keeps_sparse)

    def followed_by(self, last: "Preparation") -> Self:
        return replace(self, then=self.then.followed_by(last) if self.then else last)

    def apply(self, features: Features, dtype: type) -> Features:
        if sp.issparse(features) and self.keeps_sparse:
            features = self._on_sparse(sp.csr_array(features, dtype=np.float64, copy=True))
        else:
            features = self._on_dense(features.toarray() if sp.issparse(features) else features, dtype)
        return self.then.apply(features, dtype) if self.then else features

    def _on_dense(self, features: Floats, dtype: type) -> Floats:
        values = self._entrywise(features.astype(np.result_type(features, dtype), copy=False), self.offset, self.scale)
        if self.unit:
            lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))[:, None]
            values = values / np.where(lengths > 0, lengths, 1).astype(values.dtype)
        return np.ascontiguousarray(values, dtype=dtype)

    def _on_sparse(self, features: Features) -> Features:
        features.sum_duplicates()
        scale = self.scale if self.scale is None or len(self.scale) == 1 else self.scale[features.indices]
        features.data = self._entrywise(features.data, None, scale)
        if self.unit:
            lengths = np.sqrt((features * features).sum(axis=1))
            features.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(features.indptr))
        return features

    def _entrywise(self, values: Floats, offset: Floats | None, scale: Floats | None) -> Floats:
        if self.root:
            values = np.copysign(np.sqrt(np.abs(values)), values)
        if offset is not None:
            values = values - offset.astype(values.dtype)
        with np.errstate(over="ignore"):
            if scale is not None:
                values = values * (scale.astype(values.dtype) if scale.max(initial=0) < 1e30 else scale)
            if self.limit is not None:
                values = np.clip(values, -1e6, 1e6)
                values /= np.sqrt(1 + np.square(values / self.limit))
        return values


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
