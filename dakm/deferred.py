"""Libraries that are imported on first use. Each takes longer than a small `dakm predict` does without it."""

from importlib import import_module
from typing import Any


class _Module:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Tools that look over a module's names must not cause the import.
            raise AttributeError(name)
        found = vars(self)[name] = getattr(import_module(self.__name__), name)
        return found


validation: Any = _Module("sklearn.utils.validation")
pd: Any = _Module("pandas")
optimize: Any = _Module("scipy.optimize")
special: Any = _Module("scipy.special")
sp: Any = _Module("scipy.sparse")
sp.issparse = lambda values: hasattr(values, "tocsr") and import_module("scipy.sparse").issparse(values)
