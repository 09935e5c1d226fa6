"""Step 4: group the kernels, by complete linkage on their similarity or as the user has named them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.kernels.lazy import KernelArray
from dakm.methods.grouping import KL_ROWS, Similarity, cluster
from dakm.runtime import Runtime
from dakm.steps.align import Aligned
from dakm.steps.method import Method
from dakm.training.basis import Basis
from dakm.training.job import Job


@dataclass(frozen=True)
class Groups:
    members: dict[str, Indices]
    kernel_names: list[str]
    alignment: Floats  # (n, n) between all kernels
    distances: Floats  # between the kept kernels, by the chosen similarity


def group(aligned: Aligned, basis: Basis, kept: Indices, method: Method, job: Job) -> Groups:
    kernels, wanted, similarity = basis.kernels.base, method.kernel_groups, method.similarity
    alignment = np.ones((1, 1)) if aligned.sums is None else aligned.sums.alignment(similarity.centred)
    distances = 1 - alignment[np.ix_(kept, kept)]
    if wanted is None:
        members = {kernels.names[at]: np.array([at]) for at in kept}
    elif isinstance(wanted, Mapping):
        chosen = {name: np.intersect1d(own, kept) for name, own in named_groups(wanted, kernels).items()}
        members = {name: own for name, own in chosen.items() if len(own)}
    else:
        if similarity.divergences and len(kept) > 1:
            distances = divergences(similarity, kernels[:, :, kept], basis.scale[kept], job.settings.seed, job.runtime)
        members = {f"group_{at}": kept[own] for at, own in enumerate(cluster(distances, wanted), 1)}
    return Groups(members, kernels.names, alignment, distances)


def divergences(similarity: Similarity, kernels: KernelArray, scale: Floats, seed: int, runtime: Runtime) -> Floats:
    """The similarity's divergences between the scaled kernels, on a sample of the rows."""
    assert similarity.divergences
    rows = np.sort(np.random.default_rng(seed).permutation(len(kernels))[:KL_ROWS])
    samples = runtime.map(kernels.square(rows).whole, range(len(scale)), "sample")
    return similarity.divergences([one.astype(float) * factor for one, factor in zip(samples, scale, strict=True)])


def named_groups(given: Mapping[str, Any], kernels: KernelArray) -> dict[str, Indices]:
    """The user's groups. A member is a kernel's position or name, a pattern such as `sift_*`, or a view's name."""
    names = kernels.names

    def find(member: Any) -> list[int]:
        if isinstance(member, Integral):
            found = [at for at in range(len(names)) if at == member]
        elif member in names:
            found = [names.index(member)]
        else:
            found = [
                at for at, name in enumerate(names) if fnmatchcase(name, str(member)) or name.startswith(f"{member}:")
            ]
        if not found:
            raise InputError(f"kernel_groups names {member!r}, but the kernels are {names}.")
        return found

    groups = {}
    for name, members in given.items():
        listed = members if isinstance(members, Iterable) and not isinstance(members, str) else [members]
        groups[str(name)] = np.unique([at for member in listed for at in find(member)]).astype(int)
    counts = np.bincount(np.concatenate([np.zeros(0, int), *groups.values()]), minlength=len(names))
    for wrong, where in ((counts == 0, "no group"), (counts > 1, "several groups")):
        if wrong.any():
            raise InputError(
                f"kernel_groups puts {[names[at] for at in np.flatnonzero(wrong)]} in {where}. Each needs one."
            )
    return groups
