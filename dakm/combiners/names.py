"""From what users write for `weighting` and `within` to the object."""

import math
from contextlib import suppress
from numbers import Real
from typing import Any

from dakm.combiners.base import WEIGHTINGS, Weighting
from dakm.combiners.closed_form import Average
from dakm.combiners.mkl import LpNorm
from dakm.errors import InputError


def parse_weighting(value: Any, parameter: str, *, between_groups: bool) -> Weighting:
    """Take a name, or "l1", "l2", "l4/3", "linf" or any p ≥ 1."""
    named = {name: kind for name, kind in WEIGHTINGS.items() if kind.joins_groups or not between_groups}
    text = str(float(value) if isinstance(value, Real) and not isinstance(value, bool) else value).lower()
    if text in named:
        return named[text]()
    top, _, bottom = text.removeprefix("l").partition("/")
    with suppress(ValueError, ZeroDivisionError):
        if (p := float(top) / float(bottom or 1)) >= 1:
            return Average() if p == math.inf else LpNorm(p)
    raise InputError(f"{parameter} is {value!r}. Choose 'l1', 'l2', a number p ≥ 1, or one of {list(named)}.")
