"""Weightings of kernels that need no solver, and the names of all weightings."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from dakm.arrays import Floats, ratio
from dakm.errors import InputError
from dakm.solver.quadratic import nonnegative_minimum

Weighting = str | float
"""A key of CLOSED_FORM, "product", "best", or the p of ℓp-norm MKL."""


def _average(targets: Floats, products: Floats) -> Floats:
    return np.ones(len(targets))


def _polarization(targets: Floats, products: Floats) -> Floats:
    """The maximum of Σ β_k t_k under ‖β‖₂ = 1."""
    return np.maximum(targets, 0)


def _align(targets: Floats, products: Floats) -> Floats:
    return ratio(np.maximum(targets, 0), np.sqrt(np.maximum(products.diagonal(), 0)))


def _alignf(targets: Floats, products: Floats) -> Floats:
    """argmin vᵀMv − 2vᵀt over v ≥ 0."""
    size = products.diagonal().max()
    return nonnegative_minimum(products / size, targets / size) if size > 0 else np.zeros(len(targets))


CLOSED_FORM: dict[str, Callable[[Floats, Floats], Floats]] = {
    "average": _average,
    "polarization": _polarization,
    "align": _align,
    "alignf": _alignf,
}
SUPERVISED = ("polarization", "align", "alignf")


def weigh(name: str, targets: Floats, products: Floats) -> Floats:
    """Weights that sum to 1, from t_k = ⟨HK_kH, YYᵀ⟩ and M_kl = ⟨HK_kH, HK_lH⟩. All zero becomes uniform."""
    return to_unit_sum(CLOSED_FORM[name](targets, products))


def to_unit_sum(weights: Floats) -> Floats:
    """Scale along the last axis; zeros become uniform."""
    weights = np.where(weights.sum(axis=-1, keepdims=True) > 0, weights, 1.0)
    return weights / weights.sum(axis=-1, keepdims=True)


def parse_weighting(value: Any, parameter: str) -> Weighting:
    """Take "l1", "l2", "l4/3", "linf", any p ≥ 1, or a name."""
    names = [*CLOSED_FORM, "product", *(["best"] if parameter == "within" else [])]
    p = np.nan
    if isinstance(value, str):
        if value.lower() in names:
            return value.lower()
        top, _, bottom = value.lower().removeprefix("l").partition("/")
        try:
            p = float(top) / float(bottom or 1)
        except (ValueError, ZeroDivisionError):
            p = np.nan
    elif isinstance(value, Real) and not isinstance(value, bool):
        p = float(value)
    if not p >= 1:
        raise InputError(f"{parameter} is {value!r}. Choose 'l1', 'l2', a number p ≥ 1, or one of {names}.")
    return "average" if p == np.inf else p
