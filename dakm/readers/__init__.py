"""Users' files, read as they are: kernels, distances, features, labels, splits and sample groups."""

from dakm.readers.assemble import read_dataset, read_new_samples
from dakm.readers.dataset import Dataset, Labels, Matrix
from dakm.readers.text import read_text

__all__ = ["Dataset", "Labels", "Matrix", "read_dataset", "read_new_samples", "read_text"]
