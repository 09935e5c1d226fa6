"""Trees of dataclasses as JSON and back, without pickle: only the classes that the reader lists can be made."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from dakm.errors import DamagedError, InputError


def encode(value: Any, put_array: Callable[[Any], Any] = np.ndarray.tolist) -> Any:
    """`put_array` keeps an array somewhere and returns JSON that finds it again."""
    if dataclasses.is_dataclass(value):
        fields = {field.name: encode(getattr(value, field.name), put_array) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **fields}
    if isinstance(value, np.ndarray):
        return {"type": "array", "data": put_array(value)}
    if isinstance(value, dict):
        return {"type": "dict", "items": [encode(item, put_array) for item in value.items()]}
    if isinstance(value, slice):
        return {"type": "slice", "bounds": encode((value.start, value.stop, value.step))}
    if isinstance(value, list | tuple):
        return [encode(item, put_array) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(value: Any, classes: Iterable[type], get_array: Callable[[Any], Any] = np.array) -> Any:
    """The inverse of `encode`. Sequences come back as tuples."""
    known = {cls.__name__: cls for cls in classes}

    def build(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(build, node))
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "array":
                return get_array(node["data"])
            case "dict":
                return dict(build(node["items"]))
            case "slice":
                return slice(*node["bounds"])
        return known[node["type"]](**{name: build(field) for name, field in node.items() if name != "type"})

    return build(value)


def check_version(found: Any, supported: int, what: str) -> None:
    if not isinstance(found, int) or found < 1:
        raise DamagedError(f"{what} is damaged: its format version is {found!r}.")
    if found > supported:
        raise InputError(f"{what} has format version {found}, and this dakm reads up to {supported}. Upgrade dakm.")
