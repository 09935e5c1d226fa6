"""The method, step by step."""

from dataclasses import dataclass, replace

import numpy as np

from dakm.kernels.lazy import Kernels
from dakm.methods.folds import Fold
from dakm.methods.targets import Targets
from dakm.runtime import Runtime
from dakm.training.blocks import gather, represent, select
from dakm.training.combining import combine
from dakm.training.groups import group
from dakm.training.model import Model, assemble
from dakm.training.plans import Job
from dakm.training.profiles import profile
from dakm.training.screen import screen
from dakm.training.settings import Settings
from dakm.training.summary import Summary, summarise


@dataclass(frozen=True)
class Trained:
    model: Model
    summary: Summary


def train(kernels: Kernels, targets: Targets, folds: list[Fold], settings: Settings, runtime: Runtime) -> Trained:
    """`kernels` is square, with its samples in ascending order."""
    everyone = np.arange(len(targets))
    job = Job.of(targets, (*folds, Fold(everyone, everyone[:0])), settings, runtime)

    measured = profile(kernels, job)  # 1 normalise and 2 align, in one pass
    screened = screen(measured, job)  # 3 drop kernels that are unrelated to the labels
    groups = group(measured, screened.kept, job)  # 4 cluster the rest
    atoms, representatives = represent(measured, groups, job)  # 5 one kernel per group
    trial = replace(job, study=job.study.only_folds()) if job.refits else job
    blocks = select(atoms, representatives, trial)  # 6 one SVM per class and group
    atoms, tried = gather(atoms, blocks, trial)  # 7 the reduced AKM, or MKL over the groups
    combined = combine(tried, job, blind=measured.constant.all())  # 8 one calibrated score

    experts = tried
    if job.refits:  # 6 and 7 on all rows, at the C that the folds chose
        final = replace(job, study=job.study.only_final(combined.chosen or 0))
        atoms, experts = gather(atoms, select(atoms, representatives, final), final)

    model = assemble(atoms, experts, combined, job)
    return Trained(model, summarise(measured, screened, groups, atoms, tried, experts, combined, model, job))
