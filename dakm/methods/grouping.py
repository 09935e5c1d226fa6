"""Grouping kernels by complete-linkage clustering."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import squareform

from dakm.arrays import Floats, Indices

# Rows that the Kullback-Leibler divergence is computed on: it inverts each kernel.
KL_ROWS = 300
KL_RIDGE = 0.01


def linkage(distances: Floats) -> Floats:
    """SciPy's complete-linkage tree of an (n, n) matrix, n ≥ 2."""
    return hierarchy.linkage(np.maximum(squareform(distances, checks=False), 0), method="complete")


def cluster(distances: Floats, count: int) -> list[Indices]:
    """`count` groups, or n if that is fewer, in the order of their first members."""
    n = len(distances)
    if count >= n or count == 1:
        return list(np.arange(n).reshape(min(count, n), -1))
    labels = hierarchy.cut_tree(linkage(distances), n_clusters=count).ravel()
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels)]


def kl_divergences(kernels: Sequence[Floats]) -> Floats:
    """Symmetrised KL divergence between zero-mean Gaussians with covariances K + εI, for kernels of spread 1.

    The log-determinants cancel, which leaves ½ (tr A⁻¹B + tr B⁻¹A) − m.
    """
    m = len(kernels[0])
    covariances, inverses = np.empty((2, len(kernels), m, m))
    for at, kernel in enumerate(kernels):
        # A mildly indefinite kernel needs a ridge that reaches past its lowest eigenvalue.
        ridge = KL_RIDGE - min(np.linalg.eigvalsh(kernel.astype(np.float64))[0], 0)
        covariances[at] = kernel + ridge * np.eye(m)
        inverses[at] = cho_solve(cho_factor(covariances[at]), np.eye(m))
    traces = inverses.reshape(len(kernels), -1) @ covariances.reshape(len(kernels), -1).T
    return (traces + traces.T) / 2 - m


@dataclass(frozen=True)
class Similarity:
    """What kernels are grouped by: their alignment, or else `divergences` between some of their rows."""

    name: str
    centred: bool  # whether the alignment that is used and reported is the centred one
    divergences: Callable[[Sequence[Floats]], Floats] | None = None


SIMILARITIES = {
    one.name: one
    for one in (Similarity("centered", True), Similarity("alignment", False), Similarity("kl", True, kl_divergences))
}
