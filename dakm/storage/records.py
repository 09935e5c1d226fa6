"""Records as JSON and back, without pickle. msgspec builds the dataclasses, and checks every field's type.

What JSON cannot spell, such as an array, is an object with the key TAG.
"""

import dataclasses
import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import numpy as np

from dakm.deferred import sp
from dakm.errors import DamagedError, InputError
from dakm.kernels import custom  # noqa: F401  (Its class joins FUNCTIONS.)
from dakm.kernels.functions import FUNCTIONS, KernelFunction
from dakm.kernels.preparation import Preparation

Record = TypeVar("Record")
TAG = "__type__"
CONTAINERS = {kind.__name__: kind for kind in (dict, list, tuple, set, frozenset)}


class Untyped:
    """A user's value, whose containers and keys keep their Python types."""

    def __init__(self, value: Any) -> None:
        self.value = value


def is_data(value: Any) -> bool:
    """Whether a user's value can be saved."""
    try:
        to_json(Untyped(value), lambda array: None)
    except TypeError:
        return False
    return True


def to_json(record: Any, put_array: Callable[[Any], Any] = np.ndarray.tolist) -> str:
    """`put_array` keeps an array somewhere, and returns JSON that finds it again."""

    def spell(value: Any) -> Any:
        match value:
            case Untyped():
                return _tagged(value.value)
            case np.generic():
                return value.item()
            case np.ndarray() if value.dtype.kind in "OT":
                return {TAG: "objects", "items": list(map(_tagged, value))}
            case np.ndarray():
                return {TAG: "array", "data": put_array(value)}
            case _ if sp.issparse(value) and isinstance(value, sp.csr_array):
                return {TAG: "csr", "parts": (value.data, value.indices, value.indptr), "shape": value.shape}
            case slice():
                return {TAG: "slice", "bounds": (value.start, value.stop, value.step)}
            case KernelFunction():
                return {TAG: "function", "name": value.name} | value.constants()
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    return json.dumps(record, default=spell)


def _tagged(value: Any) -> Any:
    if type(value) in CONTAINERS.values():
        return {TAG: type(value).__name__, "items": list(map(_tagged, value.items() if type(value) is dict else value))}
    if type(value).__module__.startswith("networkx."):
        parts = value.graph, list(value.nodes(data=True)), list(value.edges(data=True))
        return {
            TAG: "graph",
            "directed": value.is_directed(),
            "multiple": value.is_multigraph(),
            "parts": _tagged(parts),
        }
    if dataclasses.is_dataclass(value):  # It would not come back as what it was.
        raise TypeError(f"{type(value).__name__} is not data")
    return value


def from_json(text: str | bytes, kind: type[Record], get_array: Callable[[Any], Any] = np.array) -> Record:
    def revive(node: dict[str, Any]) -> Any:
        match node.get(TAG):
            case None:
                return node
            case "objects":
                return np.fromiter(node["items"], object)
            case "array":
                return get_array(node["data"])
            case "csr":
                (matrix := sp.csr_array(tuple(node["parts"]), tuple(node["shape"]))).check_format()
                return matrix
            case "slice":
                return slice(*node["bounds"])
            case "graph":
                return _graph(node["directed"], node["multiple"], *node["parts"])
            case "function":
                constants = convert((node["view"], node["preparation"], node["parameters"]), FUNCTION_CONSTANTS)
                return FUNCTIONS[node["name"]](*constants)
        return CONTAINERS[node[TAG]](node["items"])

    return convert(json.loads(text, object_hook=revive), kind)


def _graph(directed: bool, multiple: bool, attributes: dict, nodes: list, edges: list) -> Any:
    import networkx

    graph = getattr(networkx, "Multi" * bool(multiple) + "Di" * bool(directed) + "Graph")()
    graph.graph.update(attributes)
    graph.update(edges, nodes)
    return graph


FUNCTION_CONSTANTS = tuple[str, Preparation, dict[str, float]]


def convert(tree: Any, kind: Any) -> Any:
    """Raises a ValueError that names the field, if one is missing or has the wrong type."""
    try:
        return msgspec.convert(
            tree, kind, dec_hook=lambda wanted, found: Untyped(found) if wanted is Untyped else found
        )
    except msgspec.ValidationError as error:
        raise ValueError(error) from None


def check_version(found: Any, supported: int, what: str) -> None:
    if not isinstance(found, int) or found < 1:
        raise DamagedError(f"{what} is damaged: its format version is {found!r}.")
    if found > supported:
        raise InputError(f"{what} has format version {found}, and this dakm reads up to {supported}. Upgrade dakm.")
