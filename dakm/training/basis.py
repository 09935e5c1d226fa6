"""The kernels in which the model is linear: the user's, normalised, followed by any products of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.engine.measuring import measure
from dakm.kernels.mixed import MixedKernels, Mixture
from dakm.methods.alignment import Alignments, Sums, normalising_scale
from dakm.training.job import Job


@dataclass(frozen=True)
class Basis:
    kernels: MixedKernels
    scale: Floats  # (n,) what normalises each
    origin: Floats  # (n, user's kernels) each one's shares of the kernels that the user knows
    alignments: tuple[Alignments, ...] | None = None  # on each fit's training rows, if a weighting needs labels
    overall: Alignments | None = None  # of the user's kernels on all training rows, if step 2 had the labels

    def __len__(self) -> int:
        return len(self.scale)

    def row(self, members: Indices | int, weights: Floats | float) -> Floats:
        """Weights for some of the kernels, as a vector over all."""
        row = np.zeros(len(self))
        row[members] = weights
        return row

    def with_sums(self, weights: Floats) -> Self:
        """Add weighted sums (new, n) of the kernels, only to be multiplied."""
        kernels = self.kernels.extended(Mixture(weights * self.scale))
        return type(self)(kernels, np.r_[self.scale, np.ones(len(weights))], np.r_[self.origin, weights @ self.origin])

    def with_products(self, exponents: Floats, job: Job, beside: Sequence[int] = ()) -> Self:
        """Add geometric means (new, n), normalised in their turn. They can be weighed against the kernels `beside`."""
        kernels = self.kernels.extended(Mixture(exponents, geometric=True))
        which = [*range(len(self), len(kernels)), *beside]
        labels = centred_labels(job, len(job.grid.fits) if self.alignments else 0)
        sums = measure(kernels, which, labels, job.runtime)
        scale = normalising_scale(sums.diagonals, sums.means) if job.settings.normalize else np.ones(len(which))
        alignments = None
        if self.alignments:
            places = np.eye(len(kernels))[:, which]
            alignments = tuple(found.mixed(places) for found in alignments_by_fit(sums, labels, scale, job))
        scale, origin = np.r_[self.scale, scale[: len(exponents)]], np.r_[self.origin, exponents @ self.origin]
        return replace(self, kernels=kernels, scale=scale, origin=origin, alignments=alignments)


def centred_labels(job: Job, fits: int) -> Floats:
    """The labels that the last `fits` fits train on, centred, side by side with the final fit's first."""
    columns = (job.task.centred(np.unique(fit.train)) for fit in job.grid.fits[::-1][:fits])
    return np.hstack([np.zeros((len(job.task), 0), np.float32), *columns])


def alignments_by_fit(sums: Sums, labels: Floats, scale: Floats, job: Job) -> tuple[Alignments, ...]:
    """From a pass over some fits' `centred_labels`, in the order of the fits."""
    whole, off_diagonal = (
        forms.reshape(len(scale), -1, job.task.columns).sum(axis=2).T[::-1] * scale
        for forms in (sums.forms, sums.forms_off_diagonal(labels))
    )
    products = sums.centred_products * np.outer(scale, scale)
    return tuple(Alignments(*own, products) for own in zip(whole, off_diagonal, strict=True))
