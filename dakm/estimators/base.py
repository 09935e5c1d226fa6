"""`fit` and `predict`, as far as all estimators share them."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from dakm.arrays import Floats, Indices
from dakm.combiners import Combiner
from dakm.estimators.few_samples import quick_scores
from dakm.estimators.fitted import Fitted
from dakm.estimators.folds import Folding, plan
from dakm.estimators.ids import in_order_of
from dakm.estimators.labels import Labelled
from dakm.estimators.lazy_input import is_lazy
from dakm.estimators.new_input import new_samples
from dakm.estimators.new_scores import scores_of
from dakm.estimators.parameters import make_method
from dakm.estimators.saved import Saved, plain_parameters
from dakm.estimators.training_input import READY, training_input
from dakm.limits import check_limit
from dakm.model.expansion import Model
from dakm.model.summary import Summary
from dakm.pipeline import train
from dakm.runtime import Runtime, open_runtime
from dakm.steps.screen import ALL_CONSTANT
from dakm.tasks import Multiclass, Task
from dakm.training.job import Settings


class Estimator(Fitted, BaseEstimator):
    joins_by: ClassVar[str]  # the parameter that names its combiner
    nothing_learned: ClassVar[str]  # the warning for a model that ignores its input
    n_jobs: int | None
    verbose: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on features or kernels. Samples that share a value of `groups`, such as a patient, stay in one fold."""
        self.check_parameters()
        with self._runtime(self.n_jobs) as runtime:
            return self.fit_in(runtime, X, y, sample_weight, groups)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `dakm.load` reads."""
        self.saved().write(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel in READY
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        tags.input_tags.sparse = True
        return tags

    def combiner(self) -> Combiner:
        """What the parameter `joins_by` stands for."""
        raise NotImplementedError

    def read_outcomes(self, y: Any, samples: int, sample_weight: Any, groups: Any) -> Labelled:
        """The task that `y` sets, and the fitted attributes that describe it."""
        raise NotImplementedError

    def settings(self, task: type[Task], classes: Any = None, samples: int = 0) -> Settings:
        """The parameters, for a kind of task on that many training samples."""
        raise NotImplementedError

    def parameters(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def check_parameters(self) -> None:
        self.settings(Multiclass)
        make_method(vars(self), self.combiner())

    def fit_in(self, runtime: Runtime, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`fit`, in a runtime that is open already."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        given = training_input(self, X)
        check_limit("training samples", given.samples, "X")
        y, sample_weight, groups = in_order_of(given.index, y=y, sample_weight=sample_weight, groups=groups)
        labelled = self.read_outcomes(y, given.samples, sample_weight, groups)
        settings = self.settings(type(labelled.task), labelled.classes, len(labelled.task))
        order = given.stored_order(labelled.rows)
        rows, task = labelled.rows[order], labelled.task[order]
        training = given.training_set(rows, runtime)
        method = make_method(vars(self), self.combiner())
        folding = Folding(self.cv, rows, labelled.y, groups)
        trained = train(*plan(training, task, folding, method, settings, runtime))

        model, summary = _renumbered(
            trained.model,
            replace(trained.summary, notes=given.notes + trained.summary.notes, missing=given.missing),
            rows,
        )
        inputs = given.remembered(model.support, trained.functions)
        inputs = given.with_means(inputs, training.kernels, trained.means, rows, model.support)
        self._adopt(model, summary, inputs, labelled.attributes)
        _warn(model, summary, self.nothing_learned)
        return self

    def saved(self) -> Saved:
        """What the model file holds."""
        check_is_fitted(self)
        parameters = plain_parameters(self.parameters(), self.summary_)
        return Saved.of(self.method, parameters, self.__dict__, self.model_, self.summary_, self.inputs_)

    @classmethod
    def restored(cls, saved: Saved) -> Self:
        estimator = cls(**saved.arguments())
        estimator._adopt(saved.model, saved.summary, saved.inputs, saved.attributes)
        return estimator

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the constructor's arguments untouched, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @contextmanager
    def _runtime(self, n_jobs: int | None) -> Iterator[Runtime]:
        with ExitStack() as stack:
            progress = None
            if self.verbose:
                from dakm.progress import progress_bars

                progress = stack.enter_context(progress_bars())
            yield stack.enter_context(open_runtime(n_jobs, progress))

    def _scores(self, X: Any) -> Floats:
        if self.__sklearn_is_fitted__() and (found := quick_scores(self, X)) is not None:
            return found
        check_is_fitted(self)
        new = new_samples(self, X)
        # What is in this process's memory is scored here.
        stored = getattr(getattr(X, "source", None), "stored", False)
        with self._runtime(self.n_jobs if self.n_jobs or stored or is_lazy(X) else -1) as runtime:
            return scores_of(self, new, runtime)


def _renumbered(model: Model, summary: Summary, rows: Indices) -> tuple[Model, Summary]:
    """Training numbers its samples from 0; `rows` says where each was in X."""
    order = np.argsort(rows[model.support])
    terms = tuple(replace(term, coef=term.coef[order]) for term in model.terms)
    blocks = tuple(replace(block, top_samples=rows[block.top_samples]) for block in summary.blocks)
    return replace(model, support=rows[model.support][order], terms=terms), replace(summary, blocks=blocks)


def _warn(model: Model, summary: Summary, nothing_learned: str) -> None:
    if summary.unconverged:
        message = (
            f"The solver stopped short of `tol` on {summary.unconverged} problems. Standardise the features, leave out "
            "the largest values of C, or raise max_iter."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    if summary.screening_note == ALL_CONSTANT:
        message = "No kernel predicts the labels: each is constant, as far as float32 shows. Standardise the features."
        warnings.warn(message, UserWarning, stacklevel=4)
    elif model.is_constant:
        warnings.warn(nothing_learned, UserWarning, stacklevel=4)
