"""Labels: one column of classes, an indicator table, or one file for each label as in PASCAL VOC."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from dakm.errors import InputError, listing
from dakm.limits import check_limit
from dakm.readers.columns import MINUS, NO, YES, Choice, Column, candidates, is_among, is_given, read_columns
from dakm.readers.dataset import Labels
from dakm.readers.names import ID, LABEL, on_side, says
from dakm.readers.samples import Samples, checked_ids
from dakm.readers.sources import Source
from dakm.readers.table import Table
from dakm.readers.text import distinct, is_missing, is_number, is_word, plain

VOC_FILE = re.compile(r"(.+)_(train|val|trainval|test)\.txt", re.I)
MISSING_CODES = ("-9", "-99", "-999", "-9999", ".")
FEW_CLASSES = 20
Text = dict[str | None, np.ndarray]
"""Labels in the samples' order: classes under None, or else indicators (1, -1, 0, or empty) under their names."""


def find_labels(source: Source, side: str = "train", continuous: bool = False) -> list:
    """The labels or targets in a file given without a selector."""
    contents, names = source.contents, candidates(source)
    if isinstance(contents, Table):
        free = [key for key in names if key not in source.claimed and not says(ID, names[key])]
        cells = {plain(row[key]).lower() for row in contents.head for key in free}
        is_indicators = bool(free) and all(cell in YES + NO + MINUS or is_missing(cell) for cell in cells)
        keys = [key for key in names if says(LABEL, names[key])] or free
        if len(keys) == 1 or is_indicators or (keys and continuous):
            return keys
    else:
        named = [name for name in contents if says(LABEL, name) or len(contents) == 1]
        keys = on_side(named or [name for name in names if not says(ID, name) and name not in source.claimed], side)
        if len(keys) == 1:
            return keys
    raise source.unclear(f"does not say where its {'targets' if continuous else 'labels'} are")


def read_labels(choices: list[Choice], samples: Samples) -> Text:
    files = [list(map(_without_plink_codes, read_columns(choice, samples))) for choice in choices]
    if len(files) == 1 and len(files[0]) == 1 and not _is_voc(files[0][0]):
        return {None: _classes(files[0][0], samples)}
    by_name = defaultdict(list)
    for columns in files:
        has_minus = any(is_among(column.values, MINUS).any() for column in columns)
        for position, column in enumerate(columns, 1):
            name = _file_label(column) if len(columns) == 1 else column.name or f"label_{position}"
            by_name[name].append(replace(column, values=_indicators(column, has_minus)))
        _refuse_gaps(columns)
    check_limit("classes", len(by_name), "--labels")
    return {name: _merged(name, columns).joined(samples) for name, columns in by_name.items()}


def read_targets(choices: list[Choice], samples: Samples) -> Text:
    columns = [column for choice in choices for column in read_columns(choice, samples, continuous=True)]
    targets: Text = {}
    for column in map(_without_plink_codes, columns):
        if len(columns) == 1:
            name = column.name if isinstance(column.source.contents, Table) and is_word(column.name or "") else None
        else:
            name = (len(choices) < len(columns) and column.name) or _file_label(column)
        if name in targets:
            name = f"{name}_{len(targets) + 1}"
        if np.isinf(column.values).any() or np.isnan(column.values).all():
            raise InputError(f"{column.origin} holds infinity, or no number at all. Expected finite targets.")
        targets[name] = column.joined(samples)
    given = ~np.isnan(np.column_stack([*targets.values()]))
    for row, at in np.argwhere(~given & given.any(axis=1, keepdims=True))[:1]:
        sample = row + 1 if samples.ids is None else repr(str(samples.ids[row]))
        raise InputError(f"Sample {sample} lacks the target {[*targets][at]!r}, but has others. Give all or none.")
    return targets


def as_labels(train: Text, test: Text | None = None, n_test: int = 0) -> Labels:
    """The labels or targets of the training samples, followed by those of `n_test` test samples."""
    continuous = next(iter(train.values())).dtype.kind == "f"
    if test is None:
        test = dict.fromkeys(train, np.full(n_test, np.nan if continuous else ""))
    if continuous and len(train) == len(test) == 1:
        test = dict(zip(train, test.values(), strict=True))
    if train.keys() != test.keys():
        names = (listing(name or "one column of classes" for name in text) for text in (test, train))
        raise InputError("--test-labels holds {}, but --labels holds {}. Expected the same labels.".format(*names))
    columns = [np.concatenate([train[name], test[name]]) for name in train]
    if continuous:
        titles = None if None in train else tuple(map(str, train))
        return Labels(
            np.column_stack(columns) if titles else columns[0], titles, ~np.isnan(columns[0]), continuous=True
        )
    if None not in train:
        table = np.column_stack(columns)
        values = (table == "1").astype(np.int8) - (table == "-1")
        return Labels(values, tuple(map(str, train)), (table != "").any(axis=1))
    known = is_given(columns[0])
    words, codes = distinct(columns[0][known])
    classes = _typed(np.array(words))[codes]
    values = np.zeros(len(known), classes.dtype)
    values[known] = classes
    return Labels(values, None, known)


def _typed(values: np.ndarray) -> np.ndarray:
    """Text as booleans, integers or floats if all of it is that."""
    words = values.tolist()
    if {word.lower() for word in words} <= {"true", "false"}:
        return is_among(values, ["true"])
    if not all(is_number(word) and "," not in word for word in words):
        return values
    if all(word.lstrip("+-").isdigit() for word in words):
        return values.astype(np.int64) if max(map(len, words)) < 19 else values
    numbers = np.strings.replace(values, "−", "-").astype(np.float64)
    is_whole = np.all(np.abs(numbers) < 2**53) and np.all(numbers == np.round(numbers))
    return numbers.astype(np.int64) if is_whole else numbers


def _without_plink_codes(column: Column) -> Column:
    """In PLINK's files -9 is a missing phenotype, and so is 0 beside controls and cases, which are 1 and 2."""
    if not {"IID", "#IID"} & set(column.source.names()):
        return column
    values = column.values
    if values.dtype.kind == "f":
        return replace(column, values=np.where(values == -9, np.nan, values))
    found = set(map(plain, distinct(values[is_given(values)])[0]))
    has_zero = found - {"-9"} == {"0", "1", "2"}
    if has_zero and "-9" not in found and column.source.path.suffix not in (".fam", ".psam"):
        raise InputError(
            f"{column.origin} holds 0, 1 and 2, where PLINK takes 0 for missing. Write NA for a missing label, "
            "or number three classes from 1."
        )
    return replace(column, values=np.where(is_among(values, ["-9", "0"] if has_zero else ["-9"]), "", values))


def _classes(column: Column, samples: Samples) -> np.ndarray:
    words, codes = distinct(column.values[is_given(column.values)])
    counts = dict(zip(words, np.bincount(codes).tolist(), strict=True))
    if not counts:
        raise InputError(f"{column.origin} holds no label: every value is empty or NA.")
    if len(counts) > FEW_CLASSES and 2 * len(counts) > len(codes) and samples.is_training:
        raise InputError(
            f"{column.origin} has {len(counts):,} different values for {len(codes):,} samples, such as {words[0]!r}. "
            "These are continuous values, times or ids, and no classes. To predict a number, use --targets."
        )
    first, is_bare = str(column.values[0]), column.name is None and column.ids is None
    is_alone = len(counts) > 2 and [name for name, count in counts.items() if count == 1] == [first]
    if is_bare and is_alone and (is_word(first) or first == "0") and isinstance(column.source.contents, Table):
        raise InputError(
            f"{column.origin} starts with {first!r}, which could be a class of one sample, or a header above too "
            f"few rows: expected {samples.count:,} labels. If it is a class, put the line 'label' above it."
        )
    odd = [word for word in map(plain, words) if not word.isdigit() and word != "-1"]
    if len(odd) == 1 and odd[0] in MISSING_CODES and len(words) > 2:
        raise InputError(
            f"{column.origin} holds {odd[0]!r}, which looks like a code for a missing label. Write NA for it, or "
            "give it another name if it is a class."
        )
    spellings: dict[str, str] = {}
    for name in counts:
        # Short names, such as letters and genotypes, do differ by case alone.
        other = spellings.setdefault(name.casefold(), name)
        if other != name and len(name) > 2 and name.lower() not in ("true", "false"):
            raise InputError(
                f"{column.origin} has the labels {other!r} and {name!r}, which differ only in letter case. "
                "Spell them alike, or rename one if they are two classes."
            )
    return column.joined(samples)


def _is_voc(column: Column) -> bool:
    is_named = VOC_FILE.fullmatch(column.source.path.name) and column.name is None and column.ids is not None
    return bool(is_named and "-1" in column.values and np.isin(column.values, ["1", "-1", "0"]).all())


def _file_label(column: Column) -> str:
    """The name of a label that has an argument of its own."""
    source = column.source
    voc = VOC_FILE.fullmatch(source.path.name)
    own = column.name if column.name and not says(LABEL, column.name) else None
    return source.name or (own if source.selector and own else voc[1] if voc else source.stem)


def _indicators(column: Column, has_minus: bool) -> np.ndarray:
    """Where a file uses -1 for no, 0 is neither."""
    values = column.values
    yes, no, minus = (is_among(values, words) for words in (YES, NO, MINUS))
    if (other := is_given(values) & ~(yes | no | minus)).any():
        raise InputError(
            f"{column.origin} holds {str(values[other][0])!r}. Several columns or files of labels make a multi-label "
            f"problem, with 1 for yes and 0 or -1 for no. For classes, give one column: {column.source.path}:COLUMN"
        )
    return np.select([yes, minus, no], ["1", "-1", "0" if has_minus else "-1"], "")


def _refuse_gaps(columns: list[Column]) -> None:
    given = np.column_stack([is_given(column.values) for column in columns])
    for row, position in np.argwhere(~given & given.any(axis=1, keepdims=True))[:1]:
        raise InputError(
            f"{columns[position].origin} is empty for sample {row + 1}, which has other labels. Write 0 or -1 for "
            "no, or leave the whole row empty for an unlabelled sample."
        )


def _merged(name: str, columns: list[Column]) -> Column:
    """One label from files that hold different samples, such as cat_trainval.txt and cat_test.txt."""
    if len(columns) == 1:
        return columns[0]
    origin = " + ".join(column.origin for column in columns)
    ids = [column.ids for column in columns if column.ids is not None]
    if len(ids) < len(columns):
        raise InputError(f"The label {name!r} comes more than once: {origin}. Name each, as in NAME=FILE.")
    values = np.concatenate([column.values for column in columns])
    return replace(columns[0], origin=origin, values=values, ids=checked_ids(np.concatenate(ids), origin))
