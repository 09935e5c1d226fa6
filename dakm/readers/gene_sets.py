"""Cutting one table into views, by a GMT file of gene sets or by a table of column and view. Sets may overlap."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dakm.arrays import Features, Indices
from dakm.errors import InputError, listing
from dakm.limits import check_limit
from dakm.readers.dataset import Dataset, Matrix
from dakm.readers.delimited import TextFile
from dakm.readers.faults import reading
from dakm.readers.text import as_word, is_missing, read_lines

# A table with no more entries than this is read once, and not once for each view.
IN_MEMORY = 2**27


@dataclass(frozen=True)
class Cut:
    """What a file of sets makes of a table."""

    columns: dict[str, Indices]  # by view
    absent: list[str]  # members of sets that the table lacks
    empty: list[str]  # sets of which it has no member
    unused: int  # its columns that are in no set

    def remark(self, path: object) -> str | None:
        """What was left out, if anything."""
        parts = [
            f"members that the table lacks: {len(self.absent):,} ({listing(self.absent, 3)})" * bool(self.absent),
            f"sets with no member in it: {len(self.empty):,} ({listing(self.empty, 3)})" * bool(self.empty),
            f"columns in no set: {self.unused:,}" * bool(self.unused),
        ]
        left_out = "; ".join(filter(None, parts))
        return f"{path} gives {len(self.columns):,} views. Left out are {left_out}." if left_out else None


def cut_dataset(dataset: Dataset, path: str | Path) -> tuple[Dataset, Cut]:
    """The dataset with a view for each set, in place of the one table that has their members."""
    tables = [matrix for matrix in dataset.matrices if matrix.role == "features"]
    sets = read_sets(path, {name for table in tables for name in table.column_names or ()})
    members = {member for own in sets.values() for member in own}
    matching = [table for table in tables if not members.isdisjoint(table.column_names or ())]
    if len(matching) > 1:
        raise InputError(
            f"{path} names columns of both {matching[0].origin} and {matching[1].origin}, but cuts only one table. "
            "Build the store with that one, and then add the other with --add."
        )
    table = (matching or tables)[0]
    cut = cut_columns(sets, table.column_names, path, table.origin)
    others = [matrix for matrix in dataset.matrices if matrix is not table]
    if taken := [matrix for matrix in others if matrix.name in cut.columns]:
        raise InputError(f"'{taken[0].name}' names both a set in {path} and {taken[0].origin}. Rename it: NAME=FILE.")
    return replace(dataset, matrices=(*views_of(table, cut.columns), *others)), cut


def cut_columns(sets: Mapping[str, Sequence[str]], names: Sequence[str] | None, path: object, origin: str) -> Cut:
    if names is None:
        raise InputError(f"{path} names columns, but {origin} has no column names.")
    columns = {name: found for name, found in positions_by_name(sets, names).items() if len(found)}
    members = dict.fromkeys(member for own in sets.values() for member in own)
    if not columns:
        raise InputError(
            f"{path} names none of the columns of {origin}. It has {listing(members, 3)}, and the table has "
            f"{listing(names, 3)}. Both need the same kind of name, in the same letter case."
        )
    check_limit("kernels", len(columns), str(path))
    present, unused = set(names), sum(name not in members for name in names)
    return Cut(columns, [one for one in members if one not in present], [s for s in sets if s not in columns], unused)


def positions_by_name(sets: Mapping[str, Iterable[str]], names: Sequence[str]) -> dict[str, Indices]:
    """Where the members of each set are among `names`. A name that occurs twice there gives both places."""
    places: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        places.setdefault(name, []).append(at)
    return {
        name: np.array([at for member in dict.fromkeys(members) for at in places.get(member, ())], int)
        for name, members in sets.items()
    }


def views_of(table: Matrix, columns: Mapping[str, Indices]) -> list[Matrix]:
    """A matrix for each choice of a table's columns, which must have names."""
    whole = table.read(slice(None)) if table.shape[0] * table.shape[1] <= IN_MEMORY else None
    names = table.column_names or ()

    def view(name: str, own: Indices) -> Matrix:
        def fetch(rows: slice | Indices, wanted: slice) -> Features:
            if whole is None:
                return table.fetch(rows, slice(0, table.shape[1]))[:, own[wanted]]
            return whole[rows][:, own[wanted]]

        categories = {at: table.categories[column] for at, column in enumerate(own) if column in table.categories}
        header, shape = tuple(names[column] for column in own), (table.shape[0], len(own))
        return replace(table, name=name, shape=shape, column_names=header, fetch=fetch, categories=categories)

    return [view(name, own) for name, own in columns.items()]


def read_sets(path: str | Path, columns: Collection[str]) -> dict[str, list[str]]:
    """The members of each set. `columns` are the names to expect, which tell the two columns of a table apart."""
    with reading(path):
        is_gmt = ".gmt" in Path(str(path).lower()).suffixes[-2:]
        sets = _read_gmt(Path(path)) if is_gmt else _read_pairs(Path(path), columns)
    if not sets:
        raise InputError(f"{path} holds no sets. Expected a .gmt file, or a table of two columns: column and view.")
    return sets


def _read_gmt(path: Path) -> dict[str, list[str]]:
    """Each line is a set's name, a description and its members, with tabs between them."""
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        name, *rest = (as_word(cell.strip().strip('"')) for cell in line.split("\t"))
        if name.startswith("#") or not (name or any(rest)):
            continue
        if not name or not rest:
            raise InputError(
                f"{path}, line {number} is not a gene set: expected its name, a description and its genes, with tabs "
                "between them."
            )
        members = [member for member in rest[1:] if member]
        if sets.setdefault(name, members) != members:
            raise InputError(f"{path}, line {number} gives the set {name!r} again, with other members. Rename one.")
    return sets


def _read_pairs(path: Path, columns: Collection[str]) -> dict[str, list[str]]:
    rows = list(TextFile(path))
    filled = Counter(at for row in rows for at, cell in enumerate(row.cells) if cell)
    used = sorted(at for at, count in filled.items() if 2 * count > len(rows))
    if len(used) == 3 and all(row.cells[used[0]].isdigit() for row in rows[1:] if len(row.cells) > used[0]):
        used = used[1:]  # R and pandas number the rows.
    if rows and len(used) != 2:
        raise InputError(
            f"{path} has {len(used)} filled columns, where two were expected: column and view. The name of a GMT file "
            "must end in .gmt."
        )
    pairs = [[as_word(row.cells[at]) if at < len(row.cells) else "" for at in used] for row in rows]
    if sum(second in columns for _, second in pairs) > sum(first in columns for first, _ in pairs):
        pairs = [pair[::-1] for pair in pairs]
    for row, (member, _) in zip(rows, pairs, strict=True):
        if member in columns and any(row.cells[used[1] + 1 :]):
            raise InputError(f"{path}, line {row.line} has more than two cells. Quote a name that holds a separator.")
    pairs = [pair for pair in pairs if pair[0] and not is_missing(pair[1])]
    sizes = Counter(view for _, view in pairs)
    has_header = bool(pairs) and pairs[0][0] not in columns and sizes[pairs[0][1]] == 1
    sets: dict[str, list[str]] = {}
    for member, view in pairs[has_header:]:
        sets.setdefault(view, []).append(member)
    return sets
