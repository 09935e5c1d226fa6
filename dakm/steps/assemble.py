"""After step 8: fold its weights into the candidates' final fits, which makes the model."""

import numpy as np

from dakm.arrays import Floats, to_unit_sum
from dakm.model.expansion import Model, Term
from dakm.steps.combine import Combined
from dakm.training.basis import Basis
from dakm.training.candidates import Candidate
from dakm.training.job import Job


def assemble(basis: Basis, candidates: list[Candidate], combined: Combined, job: Job) -> tuple[Model, Floats]:
    """The model, and each of the user's kernels' shares in it, (columns, kernels).

    Scores are linear in the coefficients, so all Cs of a block become one term, unless their kernels' weights differ.
    """
    (m, columns), intercepts = job.task.y.shape, combined.intercepts.copy()
    chosen = combined.weights if combined.chosen is None else np.eye(1, len(job.grid.Cs), combined.chosen)
    offered = np.array([np.isin(np.arange(len(job.grid.Cs)), one.positions) for one in candidates])
    shares, kernel_shares, terms = np.zeros(offered.shape), np.zeros((columns, len(basis))), list[Term]()
    shares[offered] = to_unit_sum(chosen[offered])
    for index, at in np.argwhere(shares).tolist():
        final, weight = candidates[index].final_fit(at), combined.weights[index, at]
        # Kernels that joined the basis after this candidate was solved have no weight in it.
        padded = [np.pad(term.weights, ((0, len(basis) - len(term.weights)), (0, 0))) for term in final.terms]
        kernel_shares += shares[index, at] * to_unit_sum(np.sum(padded, axis=0).T)
        intercepts += weight * final.bias
        for term, weights in zip(final.terms if weight else [], padded, strict=False):
            _term(terms, term.block, weights * basis.scale[:, None], m).coef[final.rows] += weight * term.coef
    support = np.flatnonzero(sum((term.coef.any(axis=1) for term in terms), np.zeros(m, int)))
    kept = tuple(Term(term.block, term.weights, term.coef[support]) for term in terms)
    model = Model(job.task.name, basis.kernels.base.kernels, basis.kernels.mixtures, support, kept, intercepts)
    return model, kernel_shares @ basis.origin


def _term(terms: list[Term], block: str, weights: Floats, m: int) -> Term:
    """The block's term with these weights, which is added to `terms` if it is new."""
    for term in reversed(terms):
        if term.block == block and np.array_equal(term.weights, weights):
            return term
    terms.append(Term(block, weights, np.zeros((m, weights.shape[1]))))
    return terms[-1]
