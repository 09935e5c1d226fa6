"""Checking the estimators' parameters, and turning them into training's settings."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dakm.errors import InputError
from dakm.estimators.scoring import make_scoring
from dakm.methods.weightings import parse_weighting
from dakm.training.settings import Settings

SIMILARITIES = ("centered", "alignment", "kl")
BLOCKS = ("learned", "equal")


def make_settings(given: Mapping[str, Any], kind: str = "multiclass", classes: Any = None) -> Settings:
    """`given` holds an estimator's parameters; `kind` and `classes` describe the labels."""

    def require(name: str, good: Any, expected: str) -> Any:
        if not good:
            raise InputError(f"{name} is {given[name]!r}, but must be {expected}.")
        return given[name]

    def whole(name: str) -> bool:
        return isinstance(given[name], Integral) and not isinstance(given[name], bool)

    groups, cv, tol = given["kernel_groups"], given["cv"], given["tol"]
    good_groups = groups is None or isinstance(groups, Mapping) or (whole("kernel_groups") and groups >= 1)
    require("kernel_groups", good_groups, "a count of at least 1, a dict from group name to kernels, or None")
    for name in ("standardize", "screen", "normalize"):
        require(name, isinstance(given[name], bool | np.bool_), "True or False")
    good_cv = (
        cv >= 2
        if whole("cv")
        else cv is None or (not isinstance(cv, str) and (hasattr(cv, "split") or np.iterable(cv)))
    )
    require("cv", good_cv, "at least 2, a scikit-learn splitter, a list of (train, test) indices, or None")
    require("tol", isinstance(tol, Real) and 0 < float(tol) < 2, "a number between 0 and 2")
    require(
        "max_iter", whole("max_iter") and (given["max_iter"] > 0 or given["max_iter"] == -1), "a positive count, or -1"
    )
    require(
        "n_jobs", given["n_jobs"] is None or (whole("n_jobs") and given["n_jobs"] != 0), "None or a count other than 0"
    )
    require("C", len(Cs := _grid(given["C"])), "a positive number, or a list of them")
    within = parse_weighting(given["within"], "within")
    if groups is None and within != "average":
        raise InputError(f"within={given['within']!r} weights the kernels of a group, so it needs kernel_groups.")
    if "blocks" in given:
        between = require("blocks", isinstance(given["blocks"], str) and given["blocks"] in BLOCKS, f"one of {BLOCKS}")
    else:
        between = parse_weighting(given["weighting"], "weighting")
    if cv is None and (len(Cs) > 1 or between == "learned"):
        also = " and blocks='equal'" if "blocks" in given else ""
        raise InputError(f"With cv=None nothing can be validated, so it needs a single C{also}.")
    state = given["random_state"]
    return Settings(
        between=between,
        within=within,
        kernel_groups=int(groups) if whole("kernel_groups") else groups,
        similarity=require("similarity", given["similarity"] in SIMILARITIES, f"one of {SIMILARITIES}"),
        screen=bool(given["screen"]),
        normalize=bool(given["normalize"]),
        Cs=Cs,
        scoring=make_scoring(given["scoring"], kind, classes),
        tol=float(tol),
        max_iter=int(given["max_iter"]),
        seed=abs(int(state)) if whole("random_state") else int(check_random_state(state).randint(2**31 - 1)),
    )


def _grid(given: Any) -> tuple[float, ...]:
    """Ascending; empty if it is no grid."""
    try:
        values = np.asarray(given)
    except ValueError:
        return ()
    good = values.ndim <= 1 and values.dtype.kind in "iuf" and (np.isfinite(values) & (values > 0)).all()
    return tuple(np.unique(values).astype(float).tolist()) if good else ()
