"""LIBSVM's text format, of features or of a precomputed kernel. It is read whole."""

import io
import re
from itertools import islice
from pathlib import Path

import numpy as np

from dakm.errors import InputError
from dakm.limits import check_limit
from dakm.readers.text import read_lines, read_text
from dakm.readers.variables import Variable, Variables, in_memory

FEATURES, KERNEL = "<features>", "<kernel>"
"""The two readings of a file. Only the option that it was given to tells which is meant."""


def is_libsvm(path: Path) -> bool:
    """Whether one of the first lines is a label followed by index:value."""
    pattern = re.compile(r"\s*[-+\d.,eE]*\s(qid:\d+\s+)?\s*\d+:(\?|[-+\d.eE]+)(\s|$)")
    return any(pattern.match(line) for line in islice(filter(str.strip, read_lines(path)), 10))


def read_libsvm(path: Path, scratch: Path) -> Variables:
    from sklearn.datasets import load_svmlight_file

    # LIBSVM lets a test kernel have ? for its serial number.
    stream = io.BytesIO(read_text(path).replace("0:?", "0:0").encode())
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
    # Entry 0 of a training kernel is its serial number: the column that is the row's own.
    columns = features[:, 0].toarray().ravel() - 1
    is_permutation = np.array_equal(np.sort(columns), np.arange(len(columns)))
    return {
        FEATURES: in_memory(features, open_ended=True),
        KERNEL: in_memory(features[:, 1:], own_columns=columns.astype(np.int64) if is_permutation else None),
        "label": _labels(labels),
    }


def _labels(rows: list[tuple[float, ...]]) -> Variable:
    if all(len(row) <= 1 for row in rows):
        return in_memory(np.array([row[0] if row else np.nan for row in rows]))
    from sklearn.preprocessing import MultiLabelBinarizer

    binarizer = MultiLabelBinarizer(sparse_output=True)
    indicators = binarizer.fit_transform(rows)
    return in_memory(indicators, column_names=tuple(f"{label:.15g}" for label in binarizer.classes_))
