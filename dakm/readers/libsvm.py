"""LIBSVM's text format, of features or of a precomputed kernel. It is read whole."""

import io
import re
from itertools import islice
from pathlib import Path

import numpy as np

from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers.delimited import TextFile
from dakm.readers.npy import read_matrix_market
from dakm.readers.text import read_lines, read_text
from dakm.readers.variables import Variable, Variables, in_memory

FEATURES, KERNEL = "<features>", "<kernel>"
"""The two readings of a file. Only the option that it was given to tells which is meant."""
ROW = re.compile(r"\s*([-+\d.,eE]+\s+)?(qid:\d+\s+)?\d+:(\?|[-+\d.eE]+)(\s+\d+:\S+)*\s*(#.*\s*)?")
COUNTS = re.compile(r"(\d+) +(\d+)( +\d+)? *(?=\n)")
"""A first line with the numbers of samples and features, and of labels if a sample can have several."""


def read_rows(path: Path, scratch: Path) -> TextFile | Variables:
    """A text file with no telling extension: LIBSVM or Matrix Market if its first lines say so, else a table."""
    lines = list(islice(filter(str.strip, read_lines(path)), 10))
    if lines and lines[0].startswith("%%MatrixMarket"):
        return read_matrix_market(path, scratch)
    return read_libsvm(path, scratch) if any(map(ROW.fullmatch, lines)) else TextFile(path)


def read_libsvm(path: Path, scratch: Path) -> Variables:
    from sklearn.datasets import load_svmlight_file

    # LIBSVM lets a test kernel have ? for its serial number.
    text = read_text(path).replace("0:?", "0:0")
    counts = COUNTS.match(text)
    stream = io.BytesIO(text[counts.end() if counts else 0 :].encode())
    try:
        # Index i is column i in every file: a guess at the base could shift a test file against its training file.
        features, labels = load_svmlight_file(stream, zero_based=True, multilabel=True)
    except (ValueError, OverflowError) as error:
        line = stream.getvalue().count(b"\n", 0, stream.tell() - 1) + 1
        raise InputError(
            f"{path}, line {line} is not in LIBSVM's format ({error}). Expected a numeric label, then index:value "
            "pairs with rising indices."
        ) from error
    check_limit("features", features.shape[1], str(path))
    if counts and int(counts[1]) != len(labels):
        raise InputError(f"{path} has {len(labels):,} rows that are not empty, but its first line says {counts[1]}.")
    # Entry 0 of a training kernel is its serial number: the column that is the row's own.
    columns = features[:, 0].toarray().ravel() - 1
    is_permutation = np.array_equal(np.sort(columns), np.arange(len(columns)))
    return {
        FEATURES: in_memory(features, open_ended=True),
        KERNEL: in_memory(features[:, 1:], own_columns=columns.astype(np.int64) if is_permutation else None),
        "label": _labels(labels, several=bool(counts and counts[3])),
    }


def _labels(rows: list[tuple[float, ...]], several: bool) -> Variable:
    if not several and all(len(row) <= 1 for row in rows):
        return in_memory(np.array([row[0] if row else np.nan for row in rows]))
    from sklearn.preprocessing import MultiLabelBinarizer

    binarizer = MultiLabelBinarizer(sparse_output=True)
    indicators = binarizer.fit_transform(rows)
    return in_memory(indicators, column_names=tuple(f"{label:.15g}" for label in binarizer.classes_))
