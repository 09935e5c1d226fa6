"""What sending an object to a worker would send, found without copying its arrays."""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np


class _Walk(cloudpickle.Pickler):
    """Pickles all but arrays and the objects that are sought, which it collects."""

    def __init__(self, root: Any, sought: Sequence[Any] = ()) -> None:
        self.rest, self.sought, self.met = io.BytesIO(), set(map(id, sought)), dict[int, Any]()
        super().__init__(self.rest)
        self.dump(root)

    def persistent_id(self, obj: Any) -> int | None:
        if isinstance(obj, np.ndarray) or id(obj) in self.sought:
            self.met[id(obj)] = obj
            return id(obj)
        return None


def size_of(data: Any) -> float:
    """Return the bytes of the pickle, or infinity if there can be none, as for an open file."""
    try:
        walk = _Walk(data)
    except (TypeError, pickle.PicklingError):
        return np.inf
    return walk.rest.tell() + sum(array.nbytes for array in walk.met.values())


def refers_to(root: Any, objects: Sequence[Any]) -> bool:
    return bool(objects) and not _Walk(root, objects).met.keys().isdisjoint(map(id, objects))
