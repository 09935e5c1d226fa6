"""Users' files, read as they are: kernels, distances, features, labels, targets, splits and sample groups."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dakm.readers.dataset import Dataset, Labels, Matrix

if TYPE_CHECKING:
    from dakm.readers.assemble import read_dataset as read_dataset
    from dakm.readers.assemble import read_new_samples as read_new_samples
    from dakm.readers.categories import column_levels as column_levels
    from dakm.readers.categories import column_numbers as column_numbers
    from dakm.readers.containers import as_tables as as_tables
    from dakm.readers.containers import sample_index as sample_index
    from dakm.readers.samples import positions as positions
    from dakm.readers.sources import parse as parse
    from dakm.readers.text import read_text as read_text

# Imported on first use, so that a command that only opens a store does not wait for pandas and Arrow.
_HOMES = {"read_dataset": "assemble", "read_new_samples": "assemble", "positions": "samples", "read_text": "text"}
_HOMES |= {"parse": "sources"}
_HOMES |= {"column_levels": "categories", "column_numbers": "categories"}
_HOMES |= {"as_tables": "containers", "sample_index": "containers"}
__all__ = ["Dataset", "Labels", "Matrix", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
