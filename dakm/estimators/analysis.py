"""Public functions for looking at kernels: alignment, polarization and the empirical feature space."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from dakm.arrays import Floats, Indices
from dakm.engine.measuring import measure
from dakm.engine.placement import place
from dakm.errors import InputError
from dakm.estimators.ids import in_order_of
from dakm.estimators.kernels import as_kernels, check_square, index_of_rows
from dakm.estimators.labels import read_labels
from dakm.kernels.checks import CheckedSource
from dakm.kernels.lazy import KernelArray
from dakm.kernels.mixed import MixedKernels
from dakm.methods.alignment import Sums, cosine_with_labels
from dakm.runtime import Runtime, open_runtime


def alignment(kernels: Any, *, centered: bool = True, n_jobs: int | None = None) -> Floats:
    """The alignment ⟨K_p, K_q⟩ / (‖K_p‖ ‖K_q‖) of every pair of kernels, (n, n).

    `kernels` is a list or dict of square matrices, or `Kernels`. `centered` centres each in its feature space first.
    """
    kernels = as_kernels(kernels)
    with open_runtime(n_jobs) as runtime:
        return _sums(kernels, np.zeros((len(kernels), 0), np.float32), runtime).alignment(centered)


def polarization(kernels: Any, y: Any, *, centered: bool = True, n_jobs: int | None = None) -> Floats:
    """⟨K, YYᵀ⟩ for each kernel, (n,), where Y has a ±1 column per class, or one column for two classes."""
    sums, _ = _against_labels(kernels, y, centered, n_jobs)
    return sums.forms.sum(axis=1)


def target_alignment(kernels: Any, y: Any, *, centered: bool = True, n_jobs: int | None = None) -> Floats:
    """The alignment of each kernel with YYᵀ, (n,): polarization divided by both norms."""
    sums, labels = _against_labels(kernels, y, centered, n_jobs)
    return cosine_with_labels(sums, labels, centered)


def _placed(kernels: KernelArray, runtime: Runtime) -> tuple[KernelArray, Indices]:
    """Checked, and with the samples in their stored order, which is returned too."""
    check_square(kernels)
    order = np.argsort(kernels.rows, kind="stable")
    return place(kernels[np.ix_(order, order)], runtime).kernels, order


def _sums(kernels: KernelArray, vectors: Floats, runtime: Runtime) -> Sums:
    placed, order = _placed(kernels, runtime)
    return measure(MixedKernels(placed), range(len(kernels.kernels)), vectors[order], runtime)


def _against_labels(kernels: Any, y: Any, centered: bool, n_jobs: int | None) -> tuple[Sums, Floats]:
    check_square(kernels := as_kernels(kernels))
    labelled = read_labels(in_order_of(index_of_rows(kernels), y=y)[0], len(kernels))
    labels = labelled.task.centred() if centered else labelled.task.y.astype(np.float32)
    with open_runtime(n_jobs) as runtime:
        sums = _sums(kernels[np.ix_(labelled.rows, labelled.rows)], labels, runtime)
    return sums if centered else sums.shifted(np.zeros(len(sums.shift))), labels


class FeatureSpace:
    """The empirical feature space of a kernel or, given several, of their augmented kernel matrix.

    `coordinates` has one row per training sample, such that `coordinates @ coordinates.T` is the kernel. For n kernels
    it is block-diagonal, with n rows per sample: first all samples under the first kernel, and so on. Directions whose
    eigenvalue is below `rtol` times the largest are left out. The kernels are decomposed in memory.
    """

    def __init__(self, kernels: Any, *, rtol: float = 1e-7) -> None:
        kernels = as_kernels(kernels)
        with open_runtime(1) as runtime:
            self._kernels = _placed(kernels, runtime)[0].kernels
        blocks, self._projections = [], []
        for kernel in self._matrices(kernels):
            values, vectors = np.linalg.eigh(kernel)
            kept = np.flatnonzero(values > rtol * max(values[-1], 0))[::-1]
            blocks.append(vectors[:, kept] * np.sqrt(values[kept]))
            self._projections.append(vectors[:, kept] / np.sqrt(values[kept]))
        self.coordinates: Floats = block_diag(*blocks)

    def project(self, kernels: Any) -> Floats:
        """The coordinates of new samples, from their kernels (new samples, training samples), laid out likewise."""
        kernels = as_kernels(kernels)
        expected = len(self._projections[0]), len(self._projections)
        if kernels.shape[1:] != expected:
            raise InputError(
                f"The kernels have shape {kernels.shape}. Expected (new samples, {expected[0]}, {expected[1]})."
            )
        if kernels.named:
            kernels = kernels[:, :, [kernel.name for kernel in self._kernels]]
        return block_diag(
            *(kernel @ own for kernel, own in zip(self._matrices(kernels), self._projections, strict=True))
        )

    def _matrices(self, kernels: KernelArray) -> Floats:
        rated = [replace(own, matrix=given.matrix) for own, given in zip(self._kernels, kernels.kernels, strict=True)]
        checked = CheckedSource(kernels.source, {kernel.matrix: kernel.from_distance for kernel in rated})
        return np.moveaxis(np.asarray(kernels.replace(source=checked, kernels=tuple(rated)), np.float64), 2, 0)
