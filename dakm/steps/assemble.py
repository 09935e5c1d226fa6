"""After step 8: fold its weights into the candidates' final fits, which makes the model."""

from dataclasses import dataclass, replace

import numpy as np

from dakm.arrays import Floats, to_unit_sum
from dakm.kernels.composite import Composite, laid_out
from dakm.kernels.functions import KernelFunction
from dakm.model.expansion import Model, Term
from dakm.steps.combine import Combined
from dakm.training.basis import Basis
from dakm.training.candidates import Candidate, FinalFit
from dakm.training.job import Job


@dataclass(frozen=True)
class Assembled:
    model: Model
    functions: dict[str, KernelFunction]  # that its composite kernels need
    kernel_weights: Floats  # (columns, the user's kernels) each one's share of the model
    preparations: dict[str, dict[str, float]]  # by kernel, the part of that share under each preparation of a composite


def assemble(basis: Basis, candidates: list[Candidate], combined: Combined, job: Job) -> Assembled:
    """Scores are linear in the coefficients, so a block's Cs become one term, unless their kernel weights differ."""
    names, intercepts = basis.kernels.base.names, combined.intercepts.copy()
    kernel_weights, preparations = np.zeros((job.task.columns, len(names))), dict[str, dict[str, float]]()
    parts = list[tuple[Term, FinalFit]]()
    for candidate, weights, shares in zip(candidates, combined.weights, _shares(candidates, combined), strict=True):
        for at in np.flatnonzero(weights + shares).tolist():
            final = candidate.final_fit(at)
            intercepts += weights[at] * final.bias
            if final.composite:
                for name, own in final.composite.shares.items():
                    kernel_weights[:, names.index(name)] += shares[at] * own
                    found, key = preparations.setdefault(name, {}), str(final.composite.preparation)
                    found[key] = found.get(key, 0) + float(shares[at] * own)
            elif final.terms:
                # Kernels that joined the basis after this candidate was solved have no weight in it.
                padded = [np.pad(term.weights, ((0, len(basis) - len(term.weights)), (0, 0))) for term in final.terms]
                kernel_weights += shares[at] * to_unit_sum(np.sum(padded, axis=0).T) @ basis.origin
                scaled = (
                    replace(one, weights=own * basis.scale[:, None])
                    for one, own in zip(final.terms, padded, strict=True)
                )
                final = replace(final, terms=list(scaled))
            for term in final.terms if weights[at] else ():
                _add(parts, replace(term, coef=weights[at] * term.coef), final)
    model, functions = _model(basis, parts, intercepts, job)
    return Assembled(model, functions, to_unit_sum(kernel_weights), preparations)


def _shares(candidates: list[Candidate], combined: Combined) -> Floats:
    """How much of the model each block is at each C. If step 8 gave no weight at all, they are equal."""
    Cs = combined.weights.shape[1]
    offered = np.array([np.isin(np.arange(Cs), one.positions) & bool(one.block_names) for one in candidates])
    shares = np.zeros(offered.shape)
    shares[offered] = to_unit_sum(
        (combined.weights if combined.chosen is None else np.eye(1, Cs, combined.chosen))[offered]
    )
    return shares


def _add(parts: list[tuple[Term, FinalFit]], new: Term, final: FinalFit) -> None:
    for term, _ in reversed(parts):
        if term.block == new.block and np.array_equal(term.weights, new.weights):
            term.coef[:] += new.coef
            return
    parts.append((replace(new, coef=new.coef.astype(float)), final))


def _model(basis: Basis, parts: list[tuple[Term, FinalFit]], intercepts: Floats, job: Job) -> tuple[Model, dict]:
    """The composites' kernels go between the user's and the mixtures of those, and their joint mixture goes last."""
    kernels, mixtures = basis.kernels.base.kernels, basis.kernels.mixtures
    composites: list[Composite] = [final.composite for _, final in parts if final.composite]
    more, joint, own = laid_out(composites)
    n, mixed, rows = len(kernels), len(basis) - len(kernels), iter(own)

    def with_zeros(weights: Floats, at: int, count: int) -> Floats:
        return np.insert(weights, [at] * count, 0, axis=-1) if count else weights

    mixtures = tuple(replace(one, weights=with_zeros(one.weights, n, len(more))) for one in mixtures)
    if len(joint.weights):
        mixtures += (replace(joint, weights=np.pad(joint.weights, ((0, 0), (n, mixed)))),)
    everyone = np.arange(len(job.task))
    used = [everyone[final.rows][term.coef.any(axis=1)] for term, final in parts]
    support, terms = np.unique(np.concatenate([everyone[:0], *used])), []
    for (term, final), samples in zip(parts, used, strict=True):
        if final.composite:
            weights = with_zeros(with_zeros(next(rows), len(more), mixed), 0, n)[:, None] * term.weights
        else:
            weights = with_zeros(with_zeros(term.weights.T, len(basis), len(joint.weights)), n, len(more)).T
        terms.append(Term(term.block, weights, np.zeros((len(support), len(intercepts)))))
        terms[-1].coef[np.searchsorted(support, samples)] = term.coef[term.coef.any(axis=1)]
    functions = {name: function for composite in composites for name, function in composite.functions.items()}
    return Model(job.task.name, (*kernels, *more), mixtures, support, tuple(terms), intercepts), functions
