"""Steps 1 and 2: normalise and align."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from dakm.arrays import Floats, Mask
from dakm.kernels.checks import check_role
from dakm.kernels.lazy import Kernels
from dakm.kernels.matrices import Computed
from dakm.kernels.mixed import Mixture, Stack
from dakm.kernels.survey import survey
from dakm.methods.alignment import Sums, centred_labels, spreads
from dakm.methods.weightings import SUPERVISED
from dakm.training.measuring import measure
from dakm.training.placement import place
from dakm.training.plans import Atoms, Job
from dakm.training.workspace import require_room


@dataclass(frozen=True)
class Profile:
    atoms: Atoms  # the base kernels
    constant: Mask
    sums: Sums | None  # None for a single kernel. Its first forms, if it has any, are those of `centred_labels`.


def profile(kernels: Kernels, job: Job) -> Profile:
    runtime, n = job.runtime, len(kernels.kernels)
    kernels.matrices.check_training_rows(kernels.rows)
    if kernels.matrices.stored or runtime.remote or isinstance(kernels.matrices, Computed):
        # Once per job: a sweep's later runs reuse what the first has written.
        runtime.once("room", partial(require_room, len(kernels), job.settings.working_kernels(n), runtime))
    # The entry also keeps the matrices alive, so that their identity is not given to others.
    singly = job.settings.working_kernels(n) >= n and (job.settings.learns_weights or not job.study.is_single)
    _, found = runtime.once(("placed", kernels.identity), lambda: (kernels, place(kernels, runtime, singly)))
    placed, surveys = found.kernels, found.surveys
    stack, sums, vectors = Stack(placed), None, _vectors(job, job.settings.screen)
    if n == 1:
        seen = (
            surveys.get(placed.names[0])
            or runtime.once(("survey", placed.identity), partial(survey, placed, runtime))[0]
        )
        diagonals, means = seen.diagonal[None], np.array([seen.mean])
    else:
        sums = measure(stack, range(n), vectors, runtime)
        diagonals, means = sums.diagonals, sums.means
    for name, diagonal, mean in zip(placed.names, diagonals, means, strict=True):
        check_role(name, False, diagonal, mean)
    spread = spreads(diagonals, means)
    return Profile(_atoms(stack, spread, means, np.eye(n), sums, vectors, job), spread == 0, sums)


def with_sums(atoms: Atoms, weights: Floats) -> Atoms:
    """Add weighted sums (new, atoms) of the atoms, only to be multiplied."""
    new = len(weights)
    stack = atoms.stack.extended(Mixture(weights * atoms.scale))
    return _joined(
        atoms,
        Atoms(
            stack,
            np.ones(new),
            weights @ atoms.origin,
            np.zeros((len(atoms.targets), new)),
            np.zeros((len(atoms.targets), new)),
            np.zeros((new, new)),
        ),
    )


def with_products(atoms: Atoms, exponents: Floats, job: Job, beside: Sequence[int] = ()) -> Atoms:
    """Add geometric means (new, atoms) of the atoms, normalised in their turn, to be weighed against those `beside`."""
    stack, vectors = atoms.stack.extended(Mixture(exponents, geometric=True)), _vectors(job, screening=False)
    which, new = [*range(len(atoms), len(stack)), *beside], slice(len(exponents))
    sums = measure(stack, which, vectors, job.runtime)
    seen = _atoms(stack, spreads(sums.diagonals, sums.means), sums.means, exponents @ atoms.origin, sums, vectors, job)
    own = seen.scale[new], seen.origin, seen.targets[:, new], seen.hollow_targets[:, new], seen.products[new, new]
    joined = _joined(atoms, Atoms(stack, *own))
    joined.products[np.ix_(which, which)] = seen.products
    return joined


def _joined(old: Atoms, new: Atoms) -> Atoms:
    """The products of old atoms with new ones are left at zero."""
    return Atoms(
        new.stack,
        np.r_[old.scale, new.scale],
        np.vstack([old.origin, new.origin]),
        np.hstack([old.targets, new.targets]),
        np.hstack([old.hollow_targets, new.hollow_targets]),
        block_diag(old.products, new.products),
    )


def _supervised(job: Job) -> bool:
    return job.settings.within in SUPERVISED or job.settings.between in SUPERVISED


def _vectors(job: Job, screening: bool) -> Floats:
    """The centred labels of each fit that needs them, side by side, the final fit's first."""
    fits: Sequence = job.study.fits[::-1] if _supervised(job) else job.study.fits[-1:] if screening else []
    signs = job.targets.signs
    return np.hstack(
        [np.zeros((len(signs), 0), np.float32), *(centred_labels(signs, np.unique(fit.train)) for fit in fits)]
    )


def _atoms(
    stack: Stack, spread: Floats, means: Floats, origin: Floats, sums: Sums | None, vectors: Floats, job: Job
) -> Atoms:
    n, fits = len(spread), len(job.study.fits)
    scale = np.ones(n)
    if job.settings.normalize:
        scale = 1 / np.where(spread > 0, spread, np.where(means > 0, means, 1))
    targets = hollow = np.zeros((fits, n))
    if sums is not None and _supervised(job):
        targets, hollow = (
            forms.reshape(n, fits, -1).sum(axis=2).T[::-1] * scale for forms in (sums.forms, sums.hollow_forms(vectors))
        )
    products = np.ones((1, 1)) if sums is None else sums.centred_products * np.outer(scale, scale)
    return Atoms(stack, scale, origin, targets, hollow, products)
