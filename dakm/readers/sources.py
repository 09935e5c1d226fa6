"""From an argument, [NAME=]FILE[:SELECTOR], to the opened file and the parts of it that are meant."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dakm.errors import InputError, listing
from dakm.readers.delimited import Sheet, TextTable
from dakm.readers.faults import dimensions, reading
from dakm.readers.names import FEATURE_NAMES, FIRST_COLUMN_ID, ID, says, side
from dakm.readers.samples import checked_ids, n_distinct
from dakm.readers.table import Table
from dakm.readers.text import COMPRESSIONS, as_text, stem
from dakm.readers.triangles import read_triangle
from dakm.readers.variables import Parts, Variables

# By extension, "module:function" in this package, which is imported on first use. These may be compressed:
TEXT_READERS = {
    ".txt": "libsvm:read_rows",
    ".libsvm .svm .svmlight": "libsvm:read_libsvm",
    ".mtx .mm": "npy:read_matrix_market",
    ".arff": "frames:read_arff",
}
READERS = TEXT_READERS | {
    ".npy": "npy:read_npy",
    ".npz": "npy:read_npz",
    ".mat": "matlab:read_matlab",
    ".h5 .hdf5 .hdf .nc .nc4": "hdf5:read_hdf5",
    ".h5ad .h5mu": "containers:read_annotated",
    ".zarr": "zarr_arrays:read_zarr",
    ".parquet .pq": "frames:read_parquet",
    ".feather .arrow": "frames:read_feather",
    ".dta": "frames:read_stata",
    ".xlsx .xlsm .xlsb .xls .ods": "frames:read_workbook",
    ".rds .rdata .rda": "r_objects:read_r",
    ".grm.bin": "triangles:read_grm",
}
UNREAD = {
    ".pkl .pickle .joblib .pt .pth": "pickles, which can run code. Save arrays as .npz and tables as Parquet",
    ".sav .sas7bdat .xpt": "SPSS or SAS files. Export the table as CSV",
    ".json .jsonl .xml .biom .loom .qza .vcf .bed .pgen": "this format. Export the matrix or table as CSV",
    ".tar .tgz .7z .rar .zst": "this kind of archive. Unpack it",
}


@dataclass(frozen=True)
class Source:
    """One argument, with its file opened."""

    name: str | None
    path: Path
    part: str
    """The sheet or R object, if the file has several."""
    selector: str | None
    contents: Table | Variables
    claimed: set[int | str]
    """The file's columns or variables that serve as labels, splits or sample groups, and so never as features."""
    id_names: tuple[str, ...]

    @property
    def stem(self) -> str:
        return self.part.replace("/", "_") or stem(self.path)

    def origin(self, key: int | str = "") -> str:
        name = self.contents.name(key) if isinstance(self.contents, Table) and isinstance(key, int) else str(key)
        return ":".join(filter(None, [str(self.path), self.part, "" if name.startswith("<") else name]))

    def names(self) -> Sequence[str]:
        """The header, or the names of the variables."""
        return (self.contents.names or ()) if isinstance(self.contents, Table) else list(self.contents)

    def selected(self) -> list:
        """The positions of the columns, or the names of the variables, that the selector picks, in its order."""
        width = self.contents.own_width if isinstance(self.contents, Table) else 0
        names, selector = self.names()[: width or None], self.selector or ""
        picked: list[int] = []
        for item in [selector] if selector in names else map(str.strip, selector.split(",")):
            if not (found := _by_position(item, width) or _by_name(item, names)):
                raise self.unclear(f"has nothing called {item!r}")
            picked += found
        return [i if width else names[i] for i in dict.fromkeys(picked)]

    def ids_beside(self, key: str, n_rows: int) -> np.ndarray | None:
        """The ids of a variable's rows: its own, or a vector beside it that is called ids or holds distinct names."""
        assert not isinstance(self.contents, Table)
        if (own := self.contents[key].ids) is not None:
            return checked_ids(as_text(own), self.origin(key))
        folders = ("", key.rpartition("/")[0])
        beside = [
            n for n in self._possible_ids if n != key and side(n) == side(key) and n.rpartition("/")[0] in folders
        ]
        named = [n for n in beside if n in self.id_names] or [n for n in beside if says(ID, n)]
        others = [] if self.id_names else [n for n in beside if n not in self.claimed and not FEATURE_NAMES.search(n)]
        for name in named or others:
            variable, origin = self.contents[name], self.origin(name)
            fits = variable.kind in ("numbers", "text") and variable.is_vector and max(variable.shape) == n_rows
            if named and not fits:
                raise self.unclear(f"needs {n_rows:,} plain ids in {name!r}, one for each row of {key!r}")
            if fits and (named or variable.kind == "text" or says(FIRST_COLUMN_ID, name)):
                ids = as_text(variable.read_whole(origin).ravel())
                if named or n_distinct(ids) == n_rows:
                    return checked_ids(ids, origin)
        return None

    @cached_property
    def _possible_ids(self) -> list[str]:
        assert not isinstance(self.contents, Table)
        return [n for n, one in self.contents.items() if one.is_vector or n in self.id_names or says(ID, n)]

    def all_ids(self) -> list[np.ndarray]:
        """The ids in a file of variables, by which those of tables are recognised."""
        assert not isinstance(self.contents, Table)
        found = []
        for key, variable in list(self.contents.items())[:20]:
            with suppress(InputError):  # It is raised again if the variable is used.
                found.append(self.ids_beside(key, variable.shape[0] if variable.shape else 0))
        return [ids for ids in found if ids is not None]

    def unclear(self, problem: str) -> InputError:
        """An error that lists what the file holds."""
        origin = self.origin()
        if isinstance(self.contents, Table):
            width = self.contents.own_width
            names = f": {listing(map(repr, self.names()[:width]))}" if self.names() else " and no header"
            advice = f"Choose by name or position, as in {origin}:-1 for the last."
            return InputError(f"{origin} {problem}. It has {width} columns{names}. {advice}")
        found = (f"{name or 'one array'} ({dimensions(one.shape)}, {one.kind})" for name, one in self.contents.items())
        advice = "" if "" in self.contents else f" Choose as in {origin}:VARIABLE"
        return InputError(f"{origin} {problem}. It holds {listing(found, 30) or 'nothing'}.{advice}")


class Files:
    """Opens each file once, however many arguments name it."""

    def __init__(self, scratch: Path, id_column: str | None) -> None:
        self.scratch = Path(scratch)
        self.id_names = tuple(map(str.strip, id_column.split(","))) if id_column else ()
        self._parts: dict[Path, Parts] = {}
        self._claimed: dict[tuple[Path, str], set[int | str]] = defaultdict(set)

    def open(self, arguments: Sequence[str], square: str | None = None) -> list[Source]:
        """`square` is "kernel" or "distance" for files of symmetric matrices, which may be saved by half."""
        return [source for argument in arguments for source in self._sources(str(argument), square)]

    def _sources(self, argument: str, square: str | None) -> Iterator[Source]:
        with reading(argument):
            name, path, selector = parse(argument)
        with reading(path):
            if (key := path.resolve()) not in self._parts:
                found = _reader(path)(path, self.scratch)
                self._parts[key] = found if isinstance(found, Parts) else Parts({"": found})
            parts = self._parts[key]
            chosen, selector = _chosen_parts(parts, selector, path)
            for part in chosen:
                shown, contents = part if len(parts) > 1 and part != parts.main else "", parts[part]
                if isinstance(contents, Sheet):
                    contents = read_triangle(contents, path, square) if square else None
                    if contents is None:
                        contents = parts[part] = TextTable(parts[part], f"{path}:{shown}".rstrip(":"), self.scratch)
                claimed = contents.claimed if isinstance(contents, Table) else self._claimed[key, part]
                own = f"{name}_{part}" if name and len(chosen) > 1 else name
                yield Source(own, path, shown, selector, contents, claimed, self.id_names)


def _reader(path: Path) -> Any:
    is_packed = path.suffix.lower() in COMPRESSIONS
    name = (path.stem if is_packed else path.name).lower()
    if path.is_dir():
        is_zarr = any((path / mark).is_file() for mark in ("zarr.json", ".zarray", ".zgroup"))
        if not is_zarr and not any(path.rglob("*.p[aq]*")):
            raise InputError(f"{path} is neither zarr nor a folder of Parquet parts. To give its files, write {path}/*")
        name = ".zarr" if is_zarr else ".parquet"
    for extensions, what in UNREAD.items():
        if name.endswith(tuple(extensions.split())):
            raise InputError(f"{path}: dakm does not read {what}.")
    extensions = next((one for one in READERS if name.endswith(tuple(one.split()))), ".txt")
    if is_packed and extensions not in TEXT_READERS:
        raise InputError(f"{path} is compressed, which dakm undoes only for text. Unpack it.")
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            if sum(not member.startswith("__MACOSX") for member in archive.namelist()) != 1:
                raise InputError(f"{path} holds more than one file or folder. Unpack it.")
    return resolve_name(f"{__package__}.{READERS[extensions]}")


def _chosen_parts(parts: Parts, selector: str | None, path: Path) -> tuple[list[str], str | None]:
    """The sheets or objects that a selector starts with, and the rest of it."""
    names = list(parts)
    first, colon, rest = (selector or "").partition(":")
    found = [i for item in first.split(",") for i in _by_name(item, names)] if first and any(names) else []
    if found and (colon or first in names or (len(names) > 1 and not parts.main)):
        return [names[i] for i in found], rest or None
    if len(names) == 1 or parts.main:
        return [parts.main or names[0]], selector
    advice = f"Choose as in '{path}:{names[0]}', or '{path}:{names[0]}:COLUMN'." if names else "It is empty."
    raise InputError(f"{path} holds {listing(names) or 'nothing'}. {advice}")


def parse(argument: str) -> tuple[str | None, Path, str | None]:
    """The name, file and selector. A file that exists may have = or : in its path."""
    name, equals, rest = argument.partition("=")
    readings: list[tuple[str, str]] = [("", argument), (name, rest)] if equals else [("", argument)]
    for name, text in readings:
        for end in reversed([colon.start() for colon in re.finditer(":|$", text)]):
            path = Path(text[:end]).expanduser()
            if end and len(path.name) < 256 and path.exists():
                if not path.is_file() and not path.is_dir():
                    raise InputError(f"{path} is a pipe or a device; dakm reads a file more than once. Save it first.")
                return name.strip() or None, path, text[end + 1 :].strip() or None
    raise InputError(f"{argument}: there is no such file. Expected [NAME=]FILE[:VARIABLE_OR_COLUMNS]; check the path.")


def _by_position(item: str, width: int) -> list[int]:
    """Columns such as 3, -1 or 1..-2: counted from 1, or from the end, with both ends included."""
    found = re.fullmatch(r"(-?[1-9]\d{0,9})?(\.\.(-?[1-9]\d{0,9})?)?", item)
    if not item or not found:
        return []
    ends = int(found[1] or 1), int((found[3] or -1) if found[2] else found[1])
    first, last = (end - 1 if end > 0 else width + end for end in ends)
    return list(range(first, last + 1)) if first >= 0 and last < width else []


def _by_name(item: str, names: Sequence[str]) -> list[int]:
    """The exact name; failing that, a pattern such as D_*; failing that, either in any letter case or any folder."""
    return (
        [i for i, name in enumerate(names) if name in (item, item.lstrip("/"))]
        or [i for i, name in enumerate(names) if fnmatchcase(name, item)]
        or [i for i, name in enumerate(names) if fnmatchcase(name.casefold(), item.casefold())]
        or [i for i, name in enumerate(names) if name.endswith(f"/{item}")][:1]
    )
