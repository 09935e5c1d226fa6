"""What prediction needs: for each class, score = Σ_terms Σ_atoms weight · (K_atom @ coef) + intercept."""

from dataclasses import dataclass

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.kernels.kinds import Kernel
from dakm.kernels.mixed import Mixture
from dakm.training.combining import Combined
from dakm.training.plans import Atoms, Expert, Job


@dataclass(frozen=True)
class Term:
    block: str
    weights: Floats  # (atoms, classes), with the normalisation folded in
    coef: Floats  # (support vectors, classes)


@dataclass(frozen=True)
class Model:
    kind: str
    kernels: tuple[Kernel, ...]
    mixtures: tuple[Mixture, ...]
    support: Indices  # the training samples that any term uses
    terms: tuple[Term, ...]
    intercepts: Floats  # (classes,)


def assemble(atoms: Atoms, experts: list[Expert], combined: Combined, job: Job) -> Model:
    """Scores are linear in the coefficients, so all Cs of a block fold into one term, unless their weights differ."""
    m, classes = job.targets.signs.shape
    terms: list[Term] = []
    intercepts = combined.intercepts.copy()
    for expert, weights in zip(experts, combined.weights, strict=True):
        blocks = expert.plan.blocks if expert.plan.weighting == "equal" else [None]
        previous: dict[int, Term] = {}
        for at in np.flatnonzero(weights).tolist():
            solutions = [expert.outcome.solutions[label, job.study.final, at] for label in range(classes)]
            intercepts += weights[at] * np.array([solution.bias for solution in solutions])
            coef = (
                weights[at] / len(blocks) * np.stack([solution.dense(len(blocks), m) for solution in solutions], axis=2)
            )
            found = np.transpose([solution.weights for solution in solutions])
            # Atoms that were added after this expert was solved have no weight in it.
            found = np.pad(found, ((0, len(atoms) - len(found)), (0, 0))) * atoms.scale[:, None]
            for position, block in enumerate(blocks):
                own = found if block is None else found * np.isin(np.arange(len(atoms)), block.members)[:, None]
                if position in previous and np.array_equal(previous[position].weights, own):
                    previous[position].coef[:] += coef[position]
                else:
                    previous[position] = Term(expert.name if block is None else block.name, own, coef[position])
                    terms.append(previous[position])
    support = np.flatnonzero(sum((term.coef.any(axis=1) for term in terms), np.zeros(m, int)))
    terms = [Term(term.block, term.weights, term.coef[support]) for term in terms]
    return Model(job.targets.kind, atoms.stack.base.kernels, atoms.stack.mixtures, support, tuple(terms), intercepts)
