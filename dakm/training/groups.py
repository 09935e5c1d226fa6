"""Step 4: group the kernels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from dakm.arrays import Floats, Indices
from dakm.errors import InputError
from dakm.kernels.lazy import Kernels
from dakm.methods.grouping import KL_ROWS, cluster, kl_divergences
from dakm.runtime import Runtime
from dakm.training.plans import Job
from dakm.training.profiles import Profile


@dataclass(frozen=True)
class Groups:
    members: dict[str, Indices]
    distances: Floats | None  # between the kept kernels, by the chosen similarity; None for a single kernel


def group(measured: Profile, kept: Indices, job: Job) -> Groups:
    kernels, wanted, similarity = measured.atoms.stack.base, job.settings.kernel_groups, job.settings.similarity
    distances = None
    if measured.sums is not None:
        distances = 1 - measured.sums.alignment(centred=similarity != "alignment")[np.ix_(kept, kept)]
        if similarity == "kl" and isinstance(wanted, int):
            distances = divergences(kernels[:, :, kept], measured.atoms.scale[kept], job.settings.seed, job.runtime)
    if wanted is None:
        return Groups({kernels.names[at]: np.array([at]) for at in kept}, distances)
    if isinstance(wanted, Mapping):
        chosen = {name: np.intersect1d(members, kept) for name, members in named_groups(wanted, kernels).items()}
        return Groups({name: members for name, members in chosen.items() if len(members)}, distances)
    clusters = [np.zeros(1, int)] if distances is None else cluster(distances, wanted)
    return Groups({f"group_{at}": kept[members] for at, members in enumerate(clusters, 1)}, distances)


def divergences(kernels: Kernels, scale: Floats, seed: int, runtime: Runtime) -> Floats:
    """Kullback-Leibler divergences of the scaled kernels, on a sample of the rows."""
    rows = np.sort(np.random.default_rng(seed).permutation(len(kernels))[:KL_ROWS])
    samples = runtime.map(partial(_read_whole, kernels[np.ix_(rows, rows)]), range(len(scale)), "sample")
    return kl_divergences([sample * factor for sample, factor in zip(samples, scale, strict=True)])


def _read_whole(kernels: Kernels, at: int) -> Floats:
    return next(kernels.read([at], slice(None), slice(None)))[1].astype(np.float64)


def named_groups(given: Mapping[str, Any], kernels: Kernels) -> dict[str, Indices]:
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
