"""Cutting one table into views, by a GMT file of gene sets or by a table of column and view. Sets may overlap."""

import re
import unicodedata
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
VIEW = re.compile(r"view|(gene[ _]?)?set|pathway|term|module|gs_name", re.IGNORECASE)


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
    if not (rows := list(TextFile(path))):
        return {}
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    table = [[*map(as_word, row.cells), *[""] * width][:width] for row in rows]
    members, views = _pair_of_columns(table, columns, path)
    for row, cells in zip(rows, table, strict=True):
        if cells[members] in columns and any(row.cells[width:]):
            raise InputError(f"{path}, line {row.line} has too many cells. Quote a name that holds a separator.")
    pairs = [(cells[members], cells[views]) for cells in table if cells[members] and not is_missing(cells[views])]
    has_header = bool(pairs) and pairs[0][0] not in columns and sum(view == pairs[0][1] for _, view in pairs) == 1
    sets: dict[str, list[str]] = {}
    for member, view in pairs[has_header:]:
        sets.setdefault(view, []).append(member)
    spellings: dict[str, str] = {}
    for view in sets:
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", view).casefold().rstrip("."), view)) != view:
            raise InputError(f"{path} has the views {other!r} and {view!r}. Spell them alike, or further apart.")
    return sets


def _pair_of_columns(table: list[list[str]], columns: Collection[str], path: Path) -> tuple[int, int]:
    """Which column of the file holds the members, and which the views."""
    filled = {at: cells for at, cells in enumerate(zip(*table, strict=True)) if any(cells)}
    members = max(filled, key=lambda at: sum(cell in columns for cell in filled[at]), default=0)
    others = [at for at in filled if at != members]
    if len(others) > 1:  # R and pandas number the rows, in a column without a name.
        others = [at for at in others if VIEW.fullmatch(filled[at][0])] or [at for at in others if filled[at][0]]
    if len(others) != 1:
        raise InputError(
            f"{path} needs two columns, for a column's name and its view, and has {len(filled)}. Of more, call the "
            "right one 'view'. The name of a GMT file must end in .gmt."
        )
    return members, others[0]
