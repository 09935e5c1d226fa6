"""`fit` and `predict`, shared by both classifiers."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from dakm.arrays import Features, Floats, Indices
from dakm.errors import InputError
from dakm.estimators import features
from dakm.estimators.inputs import Inputs, as_kernels, check_square, match_kernels, match_views, stored_inputs
from dakm.estimators.labels import make_folds, read_labels
from dakm.estimators.parameters import make_settings
from dakm.estimators.scoring import outputs
from dakm.kernels.kinds import KernelChoice
from dakm.kernels.lazy import HOW, Kernels
from dakm.limits import check_limit
from dakm.methods.calibration import probabilities
from dakm.runtime import Runtime, open_runtime
from dakm.training.model import Model
from dakm.training.pipeline import Trained, train
from dakm.training.prediction import scores
from dakm.training.screen import ALL_CONSTANT
from dakm.training.summary import Summary

ONLY_PRIORS = "No kernel predicts the labels on held-out samples, so the model predicts the class priors."


class Classifier(ClassifierMixin, BaseEstimator):
    kernel: Any
    kernel_params: Any
    standardize: bool
    views: Any
    cv: Any
    class_weight: Any
    n_jobs: int | None
    verbose: int

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train on features or kernels. Samples that share a value of `groups`, such as a patient, stay in one fold."""
        make_settings(vars(self))
        with self._runtime(self.n_jobs) as runtime:
            return self._fit(X, y, sample_weight, groups, runtime)

    def decision_function(self, X: Any) -> Floats:
        """Calibrated logits, or raw SVM scores if `cv=None`: (samples,) for two classes, else (samples, classes)."""
        logits = self._logits(X)
        return logits[:, 0] if self._model.kind == "binary" else logits

    def predict(self, X: Any) -> Any:
        """One class per sample, or for multi-label targets (samples, labels) of 0 and 1."""
        logits = self._logits(X)
        found = outputs(self._model.kind, self.classes_, logits)
        return np.where(found, 1, self._no).astype(self._dtype) if self._model.kind == "multilabel" else found

    @available_if(lambda self: self.cv is not None)
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities, (samples, classes)."""
        logits = self._logits(X)
        return probabilities(self._model.kind, logits)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `dakm.load` reads."""
        from dakm.estimators.persistence import save

        check_is_fitted(self)
        save(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._takes_matrices
        tags.input_tags.sparse = tags.classifier_tags.multi_label = True
        return tags

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store the constructor's arguments untouched, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    @property
    def _takes_matrices(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel in ("precomputed", "distance")

    @property
    def _from_features(self) -> bool:
        """Whether the fitted model can compute all of its kernels itself."""
        return all(kernel.matrix in self._inputs.measures for kernel in self._model.kernels)

    @contextmanager
    def _runtime(self, n_jobs: int | None) -> Iterator[Runtime]:
        with ExitStack() as stack:
            progress = None
            if self.verbose:
                from dakm.progress import progress_bars

                progress = stack.enter_context(progress_bars())
            yield stack.enter_context(open_runtime(n_jobs, progress))

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, runtime: Runtime) -> Self:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_model"]:
            delattr(self, name)
        views: dict[str, Features] = {}
        columns: dict[str, Indices] = {}
        headers: dict[str, features.Header] = {}
        if self._takes_matrices or isinstance(X, Kernels):
            if self.views is not None or self.kernel_params or self.standardize:
                raise InputError("views, kernel_params and standardize are for features, and X holds ready matrices.")
            if not self._takes_matrices and self.kernel != "rbf":
                raise InputError(f"kernel={self.kernel!r} is for features, and X holds ready matrices.")
            check_square(kernels := as_kernels(X, self.kernel == "distance"))
            samples = self.n_features_in_ = len(kernels)
        else:
            views, columns, headers = self._training_views(X)
            samples = next(iter(views.values())).shape[0]
        check_limit("training samples", samples, "X")
        if groups is None and not views and isinstance(self.cv, Integral) and len(np.unique(kernels.rows)) < samples:
            groups = kernels.rows  # Copies of a sample, as in a bootstrap, must not validate each other.
        labelled = read_labels(y, samples, self.class_weight, sample_weight, groups)
        settings = make_settings(vars(self), labelled.targets.kind, labelled.classes)
        if views:
            choice = KernelChoice.of(list(views), self.kernel, self.kernel_params, self.standardize)
            kernels, measures = features.training_kernels(views, labelled.rows, choice)

        # Training reads samples in the order in which they are stored.
        order = np.argsort(kernels.rows[labelled.rows], kind="stable")
        rows = labelled.rows[order]
        folds = make_folds(self.cv, labelled, order, groups, settings.seed)
        trained = _renumbered(
            train(kernels[np.ix_(rows, rows)], labelled.targets[order], folds, settings, runtime), rows
        )

        model = trained.model
        if views:
            kept = {
                name: features.View.of(view[model.support], columns=columns.get(name), column_names=headers.get(name))
                for name, view in views.items()
            }
            inputs = Inputs(samples, isinstance(X, Mapping) or self.views is not None, measures, kept)
        elif kernels.matrices.stored:
            inputs = stored_inputs(kernels, model)
        else:
            inputs = Inputs(samples, kernels.named, column_ids=kernels.ids and np.array(kernels.ids)[kernels.columns])
        self._no = -1 if model.kind == "multilabel" and (labelled.y == -1).any() else 0
        self._dtype = labelled.y.dtype.str if labelled.y.dtype.kind in "biuf" else "<i8"
        self._adopt(labelled.classes, model, trained.summary, inputs)
        _warn(model, trained.summary)
        return self

    def _training_views(self, X: Any) -> tuple[dict[str, Features], dict[str, Indices], dict[str, features.Header]]:
        """Each view's features, its columns in X if X is one table, and its column names if it has any."""
        if features.is_several(X):
            if self.views is not None:
                raise InputError("X already has one table per view, so `views` must be None.")
            tables = features.by_name(X)
            features.refuse_matrices(views := features.separate_views(tables))
            return views, {}, features.headers(tables)
        if getattr(X, "ndim", 2) == 3 or (isinstance(X, list | tuple) and X and np.ndim(X[0]) == 2):
            raise InputError(f"X has three axes, where features have two. {HOW} Set kernel='precomputed' for them.")
        table = features.as_features(validate_data(self, X, **features.CHECKS))
        names = getattr(self, "feature_names_in_", None)
        columns = features.view_columns(self.views, table.shape[1], names)
        views = features.cut_views(table, columns)
        if self.views is None:
            features.refuse_matrices(views)
        return views, columns, {} if names is None else {view: tuple(names[own]) for view, own in columns.items()}

    def _adopt(self, classes: Any, model: Model, summary: Summary, inputs: Inputs) -> None:
        self._model, self._inputs, self.summary_, self.classes_ = model, inputs, summary, classes
        self.support_, self.alignment_, self.kernel_weights_ = model.support, summary.alignment, summary.kernel_weights
        self.kernel_names_, self.dropped_kernels_ = list(summary.kernel_names), dict(summary.dropped)
        self.kernel_groups_ = {name: list(members) for name, members in summary.groups.items()}
        self.n_iter_ = summary.steps
        if summary.C is not None:
            self.C_ = summary.C
        if summary.validation is not None:
            self.validation_score_ = summary.validation.score

    def _logits(self, X: Any) -> Floats:
        check_is_fitted(self)
        kernels = self._new_kernels(X)
        # What is in this process's memory is scored here.
        with self._runtime(self.n_jobs if self.n_jobs or kernels.matrices.stored else -1) as runtime:
            return scores(self._model, kernels, runtime)

    def _new_kernels(self, X: Any) -> Kernels:
        model, inputs = self._model, self._inputs
        if isinstance(X, Kernels) and self._from_features and not (inputs.origin and X.matrices.stored):
            raise InputError(f"X holds ready matrices, but the model takes the features {list(inputs.views)}.")
        if isinstance(X, Kernels) or not self._from_features:
            return match_kernels(as_kernels(X, distance=False), model, inputs)
        columns = {name: view.columns for name, view in inputs.views.items() if view.columns is not None}
        if columns and not features.is_several(X):
            table = features.as_features(validate_data(self, X, reset=False, **features.CHECKS))
            views, headers = features.cut_views(table, columns), {}
        else:
            tables = features.by_name(X if features.is_several(X) else [X], list(inputs.views))
            views, headers = features.separate_views(tables), features.headers(tables)
        return Kernels.over(match_views(views, headers, inputs), model.kernels)


def _renumbered(trained: Trained, rows: Indices) -> Trained:
    """Training numbers its samples from 0; `rows` says where each was in X."""
    model, summary = trained.model, trained.summary
    order = np.argsort(rows[model.support])
    terms = tuple(replace(term, coef=term.coef[order]) for term in model.terms)
    blocks = tuple(replace(block, top_samples=rows[block.top_samples]) for block in summary.blocks)
    return Trained(replace(model, support=rows[model.support][order], terms=terms), replace(summary, blocks=blocks))


def _warn(model: Model, summary: Summary) -> None:
    if summary.unconverged:
        message = (
            f"The solver stopped short of `tol` on {summary.unconverged} problems. Standardise the features, leave out "
            "the largest values of C, or raise max_iter."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    if summary.screening_note == ALL_CONSTANT:
        message = "No kernel predicts the labels: each is constant, as far as float32 shows. Standardise the features."
        warnings.warn(message, UserWarning, stacklevel=4)
    elif not model.terms:
        warnings.warn(ONLY_PRIORS, UserWarning, stacklevel=4)
