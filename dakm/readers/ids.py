"""Which columns of the tables hold the sample ids. The files are looked at together, since their values tell."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, product
from typing import TypeGuard

import numpy as np

from dakm.errors import InputError
from dakm.readers.columns import Choice
from dakm.readers.dataset import Role
from dakm.readers.delimited import TextTable
from dakm.readers.faults import reading
from dakm.readers.names import DEFAULT_HEADER, ID, is_numbering
from dakm.readers.samples import checked_ids, n_distinct, positions
from dakm.readers.sources import Source
from dakm.readers.table import ENOUGH_ROWS, Table
from dakm.readers.text import DATE, as_text, is_fraction, is_word


@dataclass(frozen=True)
class Hints:
    """What the user and the training data say about the columns."""

    id_columns: tuple[str, ...] = ()
    features: frozenset[str] = frozenset()
    categorical: frozenset[str] = frozenset()
    """The names of the training features, and of those that hold categories. Both are casefolded."""

    def is_text(self, name: str) -> bool:
        return name in self.id_columns or name.casefold() in self.categorical


@dataclass(frozen=True)
class Candidate:
    """Columns that could be a table's ids. Unless they are `sure`, they are ids only if another file has them too."""

    table: Table
    columns: tuple[int, ...]
    sure: bool

    @cached_property
    def values(self) -> np.ndarray:
        return reduce(lambda left, right: left + "_" + right, map(self.table.text, self.columns))

    @cached_property
    def counts(self) -> bool:
        """Whether these are only row numbers, in order and without a name."""
        column = self.table.column(self.columns[0]) if self.table.is_nameless(self.columns[0]) else None
        if column is None or len(self.columns) > 1 or self.table.head[0][self.columns[0]] not in ("0", "1"):
            return False
        numbers = np.arange(len(column)) + int(column[0])
        return np.array_equal(column, numbers) or np.array_equal(self.values, as_text(numbers))

    @cached_property
    def share_distinct(self) -> float:
        column = self.table.column(self.columns[0])
        if len(self.columns) == 1 and column.dtype.kind == "i":  # Millions of numbers sort faster than text hashes.
            return (np.count_nonzero(np.diff(np.sort(column))) + 1) / len(column)
        return n_distinct(self.values) / len(column)

    def matches(self, ids: np.ndarray) -> bool:
        shared, most = (positions(self.values, ids) >= 0).sum(), min(len(ids), len(self.values))
        return shared == most if self.counts else 2 * shared > most


def identify_samples(
    sources: dict[Role, list[Source]], choices: list[Choice], hints: Hints, is_train: bool, order: Sequence[str] | None
) -> None:
    """Settle the header and the ids of each table among the files of the training or of the test samples."""
    matrices = [source for own in sources.values() for source in own]
    every = [*matrices, *(choice.source for choice in choices)]
    if is_train and not any(set(hints.id_columns) <= set(source.names()) for source in every):
        raise InputError(f"--id-column is {','.join(hints.id_columns)!r}, but no file has a column of that name.")
    tables, squares = _tables(every), _tables(sources["kernel"] + sources["distance"] if is_train else [])
    for table in tables:
        table.as_written |= {column for column, name in enumerate(table.names or ()) if hints.is_text(name)}
    known = [] if order is None else [np.array(order, dtype=str)]
    counts = {*map(len, known), *(table.own_width for table in squares)}
    for source in [*matrices, *(choice.source for choice in choices if not choice.may_be_lists)]:
        with reading(source.path):
            if not isinstance(source.contents, Table):
                known += source.all_ids()
                arrays = (array for one in source.contents.values() for array in one.cells or [one])
                counts |= {size for array in arrays for size in array.shape[: 1 if len(array.shape) == 2 else None]}
                counts |= {max(one.shape) for one in source.contents.values() if one.is_vector}
            elif not _is_doubtful(source.contents):
                counts.add(source.contents.n_rows)
    for table in filter(_is_doubtful, tables):
        _settle_header(table, [other for other in tables if other is not table], counts, known)
    headers = ([table.name(column) for column in table.data_columns()] for table in squares if table.names)
    known += [np.array(names) for names in headers if not is_numbering(names, DEFAULT_HEADER)]
    _assign_ids(tables, _tables(sources["features"]), known, hints)


def _tables(sources: list[Source]) -> list[Table]:
    return list(dict.fromkeys(source.contents for source in sources if isinstance(source.contents, Table)))


def _is_doubtful(table: Table) -> TypeGuard[TextTable]:
    return isinstance(table, TextTable) and table.header.other is not None


def _settle_header(table: TextTable, others: list[Table], counts: set[int], known: list[np.ndarray]) -> None:
    """Decide whether the first row is a header, by the other files' ids and their numbers of samples, `counts`."""
    other, top = table.header.other, np.array(table.names or table.head[0])
    assert other is not None
    columns = (one.text(c) for one in others for c in range(one.width) if one.could_be_ids(c) and one.has_words(c))
    ids = chain(known, columns, (np.array(one.names) for one in others if one.names and one.width > table.n_rows))
    is_sample = bool(table.names) and is_word(top[0]) and any(positions(top[:1], own)[0] >= 0 for own in ids)
    # A lone 0 above labels that have a class 0 is more likely a label too many, unless pandas wrote the rest.
    is_from_pandas = any(one.names and one.names[:2] == ("0", "1") for one in others)
    is_class = table.names is None and table.width == 1 and table.head[0] in table.head[1:] and not is_from_pandas
    n_other = table.n_rows + (1 if table.names else -1)
    if is_sample or (n_other in counts and table.n_rows not in counts and not is_class):
        table.lay_out(other)
    elif table.width == 1 and not is_fraction(table.head[-1][0]):  # labels, or a list of samples
        return
    elif table.names is None and top[0] == "0" and not {table.n_rows, n_other} & counts:
        raise InputError(
            f"{table.origin} starts with {','.join(top)}, which could be a header, as pandas writes it, or a "
            "sample. Put a header of names in its place, or above it."
        )
    counts |= {table.n_rows} if table.width > 1 else set()


def _assign_ids(tables: Sequence[Table], views: Collection[Table], known: Sequence[np.ndarray], hints: Hints) -> None:
    """Give each table its ids, if it has any. `views` are those of features, and `known` the ids from elsewhere."""
    found = {table: list(_candidates(table, tables, hints)) for table in tables}
    chosen, is_first = list(known), True
    for table, own in found.items():
        rivals = [one for other in tables if other is not table for one in found[other]]
        rivals = [one for one in rivals if not one.counts or any(one.matches(o.values) for o in own if not o.counts)]
        # Two views that share a column of whole numbers, row for row, merely share a feature.
        pools = [*chosen, *(one.values for one in rivals if not _is_shared_feature(one, own))]
        match = next((one for ids in pools for one in own if one.matches(ids)), None)
        has_rival = bool(known) or any(one.sure or _is_names(one) for one in rivals)
        pick = match or next((one for one in own if one.sure or (has_rival and _is_names(one))), None)
        if table in views and _runs_across(table, own, pools, hints):
            chosen.insert(0, _transpose(table, pools))
        # Row numbers that no other file refers to say nothing but the position.
        elif pick and (match or not pick.counts or (is_first and not has_rival and not table.index)):
            _refuse_total(table, pick.values)
            origin = f"{table.origin}:{','.join(map(table.name, pick.columns))}"
            table.id_columns, table.ids = pick.columns, checked_ids(pick.values, origin, pick.share_distinct == 1)
            chosen += [] if pick.counts else [pick.values]
            is_first = False
    for labels, table in product(tables, tables):
        if labels.claimed and labels is not table and not hints.id_columns:
            _refuse_disagreement(labels, table)


def _candidates(table: Table, tables: Sequence[Table], hints: Hints) -> Iterator[Candidate]:
    """The likeliest first."""
    names = table.names or ()
    if hints.id_columns and set(hints.id_columns) <= set(names):
        yield Candidate(table, tuple(map(names.index, hints.id_columns)), True)
        return
    trained = hints.features | hints.categorical
    free = {c for c in range(table.width) if not names or names[c].casefold() not in trained}
    # Beside the training features, a column with such a name can be nothing but ids, however few the rows are.
    named = [Candidate(table, (c,), True) for c in table.named_ids(1 if hints.features else ENOUGH_ROWS) if c in free]
    # PLINK's IID need only differ within a family, and a level of an index only together with the other levels.
    levels = tuple(c for c, name in enumerate(names) if name.lstrip("#") in ("FID", "IID")) or table.index
    named += [Candidate(table, levels, True)] * (len(levels) > 1)
    elsewhere = {name for other in tables if other is not table for name in other.names or ()}
    unnamed = []
    for column in sorted(free - table.claimed - set(table.named_ids())):
        if column in table.as_written and table.could_be_ids(column) and table.has_words(column):
            is_sure = column == 0 and not DATE.fullmatch(table.head[0][0])
            unnamed += [Candidate(table, (column,), is_sure)] * (is_sure or len(table.head) > 2)
        elif (column < 2 or (names and names[column] in elsewhere)) and table.could_be_ids(column, ENOUGH_ROWS):
            # A first column that goes through consecutive numbers is a serial number, whatever its name.
            is_serial = bool(names) and column == 0 and np.all(np.diff(np.sort(table.column(0))) == 1)
            unnamed.append(Candidate(table, (column,), bool(is_serial)))
    # A few repeats are mistakes among ids, and are refused later.
    usable = [one for one in named + unnamed if one.share_distinct > 0.9]
    # Row numbers serve only a table that has no other ids.
    usable = [one for one in usable if not one.counts or not any(o.sure and not o.counts for o in usable)]
    yield from sorted(usable, key=lambda one: table.is_nameless(one.columns[0]) and not table.has_words(one.columns[0]))
    if not any(one.sure and not one.counts for one in usable):  # Ids that repeat are refused, unless they are groups.
        yield from (
            one
            for one in named[:1]
            if ID.fullmatch(table.name(one.columns[0])) and one.columns[0] in free - table.claimed
        )


def _is_names(one: Candidate) -> bool:
    """Whether a column holds single words, and so is hardly free text or dates."""
    cells = [row[one.columns[0]] for row in one.table.head]
    is_text = one.table.has_words(one.columns[0]) and not DATE.fullmatch(cells[0])
    return is_text and len(cells) >= ENOUGH_ROWS and not any(" " in cell for cell in cells)


def _is_shared_feature(rival: Candidate, own: list[Candidate]) -> bool:
    twins = (one for one in own if not one.sure and not one.table.claimed and np.array_equal(one.values, rival.values))
    return not (rival.sure or rival.table.claimed or rival.table.has_words(rival.columns[0])) and any(twins)


def _runs_across(table: Table, own: list[Candidate], pools: list[np.ndarray], hints: Hints) -> bool:
    """Whether a table's header holds the samples, and its rows are features."""
    header = np.array(table.names or ("",))
    if len(header) < 2:
        return False
    if hints.features and not hints.features & set(np.strings.lower(header).tolist()):
        return 2 * np.isin(np.strings.lower(table.text(_row_names(table))), list(hints.features)).sum() > table.n_rows
    for ids in pools:
        shared = (positions(header, ids) >= 0).sum()
        # A header of 1, 2, 3, … holds small ids by chance.
        is_chance = is_numbering(header[1:-1].tolist()) and (shared < len(ids) or table.n_rows == len(ids))
        if 2 * shared > min(len(header), len(ids)) and not is_chance and not any(one.matches(ids) for one in own):
            return True
    return False


def _transpose(table: Table, pools: list[np.ndarray]) -> np.ndarray:
    """Returns the ids in the header. A first column that is not one of the samples names the features."""
    header, first = np.array(table.names), _row_names(table)
    has_names = all(positions(header[[first]], ids)[0] < 0 for ids in pools)
    table.is_transposed, table.id_columns = True, (first,) * has_names
    _refuse_total(table, table.text(first))
    return np.delete(header, list(table.id_columns))


def _row_names(table: Table) -> int:
    return (*table.index, 0)[0]


def _refuse_total(table: Table, names: np.ndarray) -> None:
    if (last := str(names[-1])).casefold() in ("total", "totals", "grand total", "sum"):
        raise InputError(f"{table.origin} ends with a row called {last!r}, which is not data. Remove it.")


def _refuse_disagreement(labels: Table, table: Table) -> None:
    """A column that two files share shows when their rows are paired wrongly: the same values in another order."""
    names, has_ids = table.names or (), labels.ids is not None or table.ids is not None
    shared = [(c, names.index(name)) for c, name in enumerate(labels.names or ()) if name in names]
    shared = [(c, other) for c, other in shared if c not in labels.claimed and not (has_ids and labels.is_nameless(c))]
    if labels.n_rows != table.n_rows or table.n_rows < ENOUGH_ROWS or table.is_transposed:
        return
    for column, other in (pair for pair in shared[:5] if pair[0] not in labels.id_columns):
        ours, theirs = labels.text(column), table.text(other)
        if labels.ids is not None and table.ids is not None:
            theirs = theirs[positions(labels.ids, table.ids)]
        if (ours != theirs).any() and np.array_equal(np.sort(ours), np.sort(theirs)):
            raise InputError(
                f"{labels.origin} and {table.origin} both have the column {labels.name(column)!r}, in different "
                "orders, so their rows would be paired wrongly. Name the ids: --id-column NAME, or NAME,NAME."
            )
