"""Splits, as columns of words or as lists of samples, and sample groups."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from dakm.arrays import Indices
from dakm.errors import InputError
from dakm.readers.columns import NO, YES, Choice, Column, candidates, is_among, is_given, read_columns
from dakm.readers.dataset import TEST, TRAIN, UNUSED, VALIDATION
from dakm.readers.names import GROUP, ID, SPLIT, says
from dakm.readers.samples import Samples, positions
from dakm.readers.sources import Source
from dakm.readers.table import Table
from dakm.readers.text import MISSING, as_text, distinct, plain

PARTS = {
    **dict.fromkeys(["train", "training", "trainval", "trn", "tr"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "tst", "te"], TEST),
}
WORDS = PARTS | dict.fromkeys([*MISSING, "unused", "none", "-"], UNUSED)
_INDEX = "(?:[_ -]?(?:ids?|idx|ind|index|indices|mask|set|is)[_ -]?)?"
LIST_NAME = re.compile(rf"{_INDEX}({'|'.join(PARTS)}){_INDEX}[_ -]?(\d*)", re.I)
"""The name of a list of samples, such as trn1, tstid or train_idx: its part, and the number of its split."""


def find_splits(source: Source) -> list:
    """The splits in a file given without a selector."""
    contents, names = source.contents, candidates(source)

    def has_parts(key: Any) -> bool:
        if isinstance(contents, Table):
            return any(row[key].lower() in PARTS for row in contents.head)
        is_text = contents[key].kind == "text"
        return is_text and any(is_among(as_text(contents[key].read_whole(source.origin(key)).ravel()), PARTS))

    def fits(key: int | str) -> bool:
        return bool(LIST_NAME.fullmatch(names[key]) or says(SPLIT, names[key]) or has_parts(key))

    keys = list(names) if len(names) == 1 else list(filter(fits, names))
    if not keys:
        raise source.unclear(
            "has neither columns of train, val and test, nor lists with names such as trn1 or test_idx"
        )
    return keys


def read_splits(choices: list[Choice], samples: Samples) -> dict[str, np.ndarray]:
    splits: dict[str, np.ndarray] = {}
    lists: dict[str, list[tuple[int, Column]]] = defaultdict(list)

    def add(name: str, parts: np.ndarray, origin: str) -> None:
        if name in splits:
            raise InputError(f"{origin} is a second split called {name!r}. Name each, as in NAME=FILE:COLUMN.")
        if TRAIN not in parts:
            raise InputError(f"{origin}: the split {name!r} has no training samples. Mark some as 'train'.")
        splits[name] = parts

    for choice in choices:
        columns, given = read_columns(choice, samples), choice.source.name
        for position, column in enumerate(columns, 1):
            is_part = len(columns) == 1 and given and LIST_NAME.fullmatch(given)
            found = is_part or LIST_NAME.fullmatch(column.name or choice.source.stem)
            if found and not is_among(column.values, PARTS).any():
                base = None if is_part else given
                name = f"{base or 'split'}{found[2]}" if found[2] else base or "default"
                lists[name].append((PARTS[found[1].lower()], column))
            elif len(columns) == 1:
                add(given or column.name or "default", _from_words(column, samples), column.origin)
            else:
                name = column.name or f"split{position}"
                add(f"{given}_{name}" if given else name, _from_words(column, samples), column.origin)
    for name, members in lists.items():
        add(name, _from_lists(members, samples), members[0][1].origin)
    return splits


def _from_words(column: Column, samples: Samples) -> np.ndarray:
    if (other := ~is_among(column.values, WORDS)).any():
        raise InputError(
            f"{column.origin} holds {str(column.values[other][0])!r} for sample {other.argmax() + 1}; expected train, "
            "val, test or unused. For lists of samples, give train=FILE test=FILE."
        )
    words, codes = distinct(column.joined(samples))
    return np.array([WORDS[word.lower()] for word in words], dtype=np.int8)[codes]


def _from_lists(members: list[tuple[int, Column]], samples: Samples) -> np.ndarray:
    rows = _rows([column for _, column in members], samples)
    for row in np.flatnonzero(np.bincount(np.concatenate(rows)) > 1)[:1]:
        sample = row + 1 if samples.ids is None else repr(str(samples.ids[row]))
        holders = " and ".join(column.origin for (_, column), own in zip(members, rows, strict=True) if row in own)
        raise InputError(f"Sample {sample} is listed more than once, in {holders}. A split's parts must not overlap.")
    parts = np.full(samples.count, UNUSED, dtype=np.int8)
    for (part, _), own in zip(members, rows, strict=True):
        parts[own] = part
    return parts


def _rows(columns: list[Column], samples: Samples) -> list[Indices]:
    """The samples that each column marks with yes, or lists by id or by number."""
    if all(len(column.values) > 2 and is_among(column.values, YES + NO).all() for column in columns):
        return [np.flatnonzero(is_among(column.joined(samples), YES)) for column in columns]
    entries = [column.values[is_given(column.values)] for column in columns]
    contents = columns[0].source.contents
    is_matlab = not isinstance(contents, Table) and any(variable.matlab for variable in contents.values())
    is_text = isinstance(contents, Table) or not all(plain(entry).isdigit() for entry in entries[0].tolist())
    ids = samples.ids if is_text or re.search(r"(?i)(\b|_)ids|_id$", columns[0].name or "") else None
    if ids is None:
        samples.rows_in(columns[0].origin, samples.count, None)  # numbers rest on the order of the files
        entries = [np.array([plain(entry) for entry in own.tolist()], dtype=str) for own in entries]
        from_zero = not is_matlab and any("0" in own for own in entries)
        if not (is_matlab or from_zero or any(str(samples.count) in own for own in entries)):
            raise InputError(
                f"{columns[0].origin}: the lists hold neither 0 nor {samples.count}, so they could count from 0 or "
                "from 1. Give the split as a column of train, val, test and unused."
            )
        ids = (np.arange(samples.count) + (not from_zero)).astype(str)
    rows = [positions(own, ids) for own in entries]
    for column, own, found in zip(columns, entries, rows, strict=True):
        if (found < 0).any():
            raise InputError(
                f"{column.origin} lists {str(own[found < 0][0])!r}, but the {samples.count:,} samples of "
                f"{samples.origin} run from {ids[0]} to {ids[-1]}. Check that the files belong together."
            )
    return rows


def find_groups(source: Source) -> list:
    """The sample groups in a file given without a selector."""
    names = {key: name for key, name in candidates(source).items() if not says(ID, name)}
    # A first column called "patient" passes for ids until it is claimed.
    every = dict(enumerate(source.contents.names or ())) if isinstance(source.contents, Table) else names
    return [key for key, name in every.items() if says(GROUP, name)] or list(names)


def read_groups(choice: Choice, samples: Samples) -> Indices:
    """A code for each sample's group, from 0."""
    columns = read_columns(choice, samples) if len(choice.keys) == 1 else []
    if len(columns) != 1:
        raise choice.source.unclear("must give one column of sample groups")
    values = columns[0].joined(samples, partial=False)
    if not (given := is_given(values)).all():
        raise InputError(f"{columns[0].origin} has no group for sample {given.argmin() + 1}. Give every sample one.")
    words, codes = distinct(values)
    return np.unique(list(map(plain, words)), return_inverse=True)[1].astype(np.int64)[codes]
