"""Which columns of the tables hold the sample ids. The files are looked at together, since their values tell."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, product

import numpy as np

from dakm.errors import InputError
from dakm.readers.delimited import TextTable
from dakm.readers.names import ID, is_numbering
from dakm.readers.samples import checked_ids, n_distinct, positions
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


def settle_headers(tables: Sequence[Table], counts: set[int], known: Sequence[np.ndarray]) -> None:
    """Decide by the other files whether a doubtful first row is a header. `counts` are their numbers of samples."""
    doubtful = [table for table in tables if isinstance(table, TextTable) and table.header.other]
    sure = [table for table in tables if table not in doubtful]
    counts = counts | {table.n_rows for table in sure}
    is_from_pandas = any(table.names and table.names[:2] == ("0", "1") for table in tables)
    for table in doubtful:
        other = table.header.other
        assert other is not None
        top = np.array(table.names or table.head[0])
        ids = chain(known, (one.text(c) for one in sure for c in one.named_ids() or [0] if one.could_be_ids(c)))
        is_sample = bool(table.names) and is_word(top[0]) and any(positions(top[:1], own)[0] >= 0 for own in ids)
        # A lone 0 above labels that have a class 0 is more likely a label too many, unless pandas wrote the rest.
        is_class = table.names is None and not is_from_pandas and table.head[0] in table.head[1:] and table.width == 1
        n_other = table.n_rows + (1 if table.names else -1)
        if is_sample or (n_other in counts and table.n_rows not in counts and not is_class):
            table.lay_out(other)
        elif table.names is None and top[0] == "0" and not {table.n_rows, n_other} & counts:
            if table.width == 1 and not is_fraction(table.head[-1][0]):  # labels, or a list of samples
                continue
            raise InputError(
                f"{table.origin} starts with {','.join(top)}, which could be a header, as pandas writes it, or a "
                "sample. Put a header of names in its place, or above it."
            )
        counts = counts | {table.n_rows} if table.width > 1 else counts


def assign_ids(tables: Sequence[Table], views: Collection[Table], known: Sequence[np.ndarray], hints: Hints) -> None:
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
        if table in views and own and _runs_across(own[0], pools, hints):
            table.id_columns, table.is_transposed = own[0].columns, True
            _refuse_total(own[0])
            chosen.insert(0, np.array(table.names))
        # Row numbers that no other file refers to say nothing but the position.
        elif pick and (match or not pick.counts or (is_first and not has_rival and not table.index)):
            _refuse_total(pick)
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
    named = [Candidate(table, (c,), True) for c in table.named_ids() if c in free]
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
        yield from (one for one in named[:1] if ID.fullmatch(table.name(one.columns[0])) and _is_free(one))


def _is_free(one: Candidate) -> bool:
    return one.columns[0] not in one.table.claimed


def _is_names(one: Candidate) -> bool:
    """Whether a column holds single words, and so is hardly free text or dates."""
    cells = [row[one.columns[0]] for row in one.table.head]
    is_text = one.table.has_words(one.columns[0]) and not DATE.fullmatch(cells[0])
    return is_text and len(cells) >= ENOUGH_ROWS and not any(" " in cell for cell in cells)


def _is_shared_feature(rival: Candidate, own: list[Candidate]) -> bool:
    twins = (one for one in own if not one.sure and not one.table.claimed and np.array_equal(one.values, rival.values))
    return not (rival.sure or rival.table.claimed or rival.table.has_words(rival.columns[0])) and any(twins)


def _runs_across(first: Candidate, pools: list[np.ndarray], hints: Hints) -> bool:
    """Whether the samples are in a table's header, and its rows are features."""
    header = np.array(first.table.names or ("",))
    if first.counts or len(header) < 2 or is_numbering(header[1:].tolist()):
        return False
    if hints.features and not hints.features & set(np.strings.lower(header).tolist()):
        return 2 * np.isin(np.strings.lower(first.values), list(hints.features)).sum() > len(first.values)
    in_header = (ids for ids in pools if 2 * (positions(header, ids) >= 0).sum() > min(len(header), len(ids)))
    return any(not first.matches(ids) for ids in in_header)


def _refuse_total(pick: Candidate) -> None:
    if (last := str(pick.values[-1])).casefold() in ("total", "totals", "grand total", "sum"):
        raise InputError(f"{pick.table.origin} ends with a row called {last!r}, which is not data. Remove it.")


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
