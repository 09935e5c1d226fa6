"""Checking the estimators' parameters, and turning them into training's settings."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dakm.combiners import Combiner, parse_weighting
from dakm.combiners.closed_form import Average
from dakm.errors import InputError
from dakm.estimators.scoring import make_scoring
from dakm.kernels.automatic import AUTO
from dakm.methods.grouping import SIMILARITIES
from dakm.steps.method import Method
from dakm.tasks import Multiclass, Task
from dakm.training.job import Settings

Parameters = Mapping[str, Any]


def make_settings(given: Parameters, task: type[Task] = Multiclass, classes: Any = None) -> Settings:
    """`given` holds an estimator's parameters; `task` and `classes` describe the labels."""
    cv, tol, most, jobs, state = (given[name] for name in ("cv", "tol", "max_iter", "n_jobs", "random_state"))
    _require(given, "standardize", isinstance(given["standardize"], bool | np.bool_ | None), "True, False or None")
    for name in ("screen", "normalize"):
        _require(given, name, isinstance(given[name], bool | np.bool_), "True or False")
    is_splitter = not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv))
    good_cv = cv >= 2 if _is_whole(cv) else cv is None or is_splitter
    _require(given, "cv", good_cv, "at least 2, a scikit-learn splitter, a list of (train, test) indices, or None")
    _require(given, "tol", isinstance(tol, Real) and 0 < float(tol) < 2, "a number between 0 and 2")
    _require(given, "max_iter", _is_whole(most) and (most > 0 or most == -1), "a positive count, or -1")
    _require(given, "n_jobs", jobs is None or (_is_whole(jobs) and jobs != 0), "None or a count other than 0")
    _require(given, "C", len(Cs := _grid(given["C"])), "a positive number, or a list of them")
    seed = abs(int(state)) if _is_whole(state) else int(check_random_state(state).randint(2**31 - 1))
    scoring = make_scoring(given["scoring"], task, classes)
    return Settings(Cs, scoring, bool(given["normalize"]), float(tol), int(most), seed)


def make_method(given: Parameters, between: Combiner) -> Method:
    groups = given["kernel_groups"]
    good_groups = groups is None or isinstance(groups, Mapping) or (_is_whole(groups) and groups >= 1)
    _require(given, "kernel_groups", good_groups, "a count of at least 1, a dict from group name to kernels, or None")
    within = parse_weighting(given["within"], "within", between_groups=False)
    if groups is None and within != Average():
        raise InputError(f"within={given['within']!r} weights the kernels of a group, so it needs kernel_groups.")
    if given["cv"] is None and (len(_grid(given["C"])) != 1 or not between.chooses_C):
        also = " and blocks='equal'" if "blocks" in given else ""
        raise InputError(f"With cv=None nothing can be validated, so it needs a single C{also}.")
    size = given.get("cell_size")
    good_size = size is None or (size >= 50 if _is_whole(size) else isinstance(size, str) and size == AUTO)
    _require(given, "cell_size", good_size, "'auto', None, or a number of rows of at least 50")
    similarity = one_of(given, "similarity", SIMILARITIES)
    return Method(
        bool(given["screen"]), int(groups) if _is_whole(groups) else groups, similarity, within, between, size
    )


def one_of(given: Parameters, name: str, table: Mapping[str, Any]) -> Any:
    """The entry of a table that a parameter names."""
    _require(given, name, isinstance(given[name], str) and given[name] in table, f"one of {tuple(table)}")
    return table[given[name]]


def _require(given: Parameters, name: str, good: Any, expected: str) -> None:
    if not good:
        raise InputError(f"{name} is {given[name]!r}, but must be {expected}.")


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _grid(given: Any) -> tuple[float, ...]:
    """Ascending; empty if it is no grid."""
    try:
        values = np.asarray(given)
    except ValueError:
        return ()
    good = values.ndim <= 1 and values.dtype.kind in "iuf" and (np.isfinite(values) & (values > 0)).all()
    return tuple(np.unique(values).astype(float).tolist()) if good else ()
