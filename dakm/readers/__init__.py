"""Users' files, read as they are: kernels, distances, features, labels, splits and sample groups."""

from dakm.readers.assemble import read_dataset, read_new_samples
from dakm.readers.categories import column_levels, column_numbers
from dakm.readers.containers import as_tables, sample_index
from dakm.readers.dataset import Dataset, Labels, Matrix
from dakm.readers.samples import positions
from dakm.readers.text import read_text

__all__ = [
    "Dataset",
    "Labels",
    "Matrix",
    "as_tables",
    "column_levels",
    "column_numbers",
    "positions",
    "read_dataset",
    "read_new_samples",
    "read_text",
    "sample_index",
]
