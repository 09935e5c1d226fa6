"""From an argument, [NAME=]FILE[:SELECTOR], to the opened file and the parts of it that are meant."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from pkgutil import resolve_name

from dakm.errors import InputError, listing
from dakm.readers.faults import KNOWN_FORMATS, dimensions, reading
from dakm.readers.table import Table
from dakm.readers.variables import Variables

# "module:function" in this package, imported on first use. Any other extension is text, and a folder is zarr.
READERS = {
    ".npy": "npy:read_npy",
    ".npz": "npy:read_npz",
    ".mat": "matlab:read_matlab",
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], "hdf5:read_hdf5"),
    ".zarr": "zarr_arrays:read_zarr",
    **dict.fromkeys([".parquet", ".pq"], "parquet:read_parquet"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm:read_libsvm"),
    ".txt": "delimited:read_delimited",
}
UNREAD = {".pkl", ".pickle", ".joblib", ".pt", ".rds", ".rdata", ".xls", ".xlsx", ".ods", ".zip", ".gz", ".bz2", ".xz"}


@dataclass(frozen=True)
class Source:
    """One argument, with its file opened."""

    name: str | None
    path: Path
    selector: str | None
    contents: Table | Variables
    claimed: set[int | str]
    """The file's columns or variables that serve as labels, splits or sample groups, and so never as features."""

    def origin(self, key: int | str) -> str:
        name = self.contents.name(key) if isinstance(self.contents, Table) and isinstance(key, int) else str(key)
        return f"{self.path}:{name}" if name and not name.startswith("<") else str(self.path)

    def keys(self) -> list:
        """The positions of all columns, or the names of all variables."""
        return list(range(self.contents.width) if isinstance(self.contents, Table) else self.contents)

    def selected(self) -> list:
        """The keys that the selector picks, in its order."""
        keys = self.keys()
        is_table = isinstance(self.contents, Table)
        names: Sequence[str] = (self.contents.names or ()) if isinstance(self.contents, Table) else keys
        selector = self.selector or ""
        picked: list[int] = []
        for item in [selector] if selector in names else map(str.strip, selector.split(",")):
            found = (_by_position(item, len(keys)) if is_table else []) or _by_name(item, names)
            if not found:
                raise self.unclear(f"has nothing called {item!r}")
            picked += found
        return [keys[i] for i in dict.fromkeys(picked)]

    def unclear(self, problem: str) -> InputError:
        """An error that lists what the file holds."""
        if isinstance(self.contents, Table):
            names = f": {listing(map(repr, self.contents.names))}" if self.contents.names else " and no header"
            return InputError(
                f"{self.path} {problem}. It has {self.contents.width} columns{names}. "
                f"Choose by name or position, as in {self.path}:-1 for the last."
            )
        found = (
            f"{name or 'one array'} ({dimensions(variable.shape)}, {variable.kind})"
            for name, variable in self.contents.items()
        )
        advice = "" if "" in self.contents else f" Choose as in {self.path}:VARIABLE"
        return InputError(f"{self.path} {problem}. It holds {listing(found, 30) or 'nothing'}.{advice}")


class Files:
    """Opens each file once, however many arguments name it."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = Path(scratch)
        self._contents: dict[Path, Table | Variables] = {}
        self._claimed: dict[Path, set[int | str]] = defaultdict(set)

    def open(self, arguments: Sequence[str]) -> list[Source]:
        return [self._source(str(argument)) for argument in arguments]

    def _source(self, argument: str) -> Source:
        with reading(argument):
            name, path, selector = parse(argument)
        with reading(path):
            key = path.resolve()
            if key not in self._contents:
                suffix = ".zarr" if path.is_dir() else path.suffix.lower()
                if suffix in UNREAD:
                    raise InputError(f"{path}: dakm does not read {suffix} files. It reads {KNOWN_FORMATS}.")
                reader = resolve_name(f"{__package__}.{READERS.get(suffix, READERS['.txt'])}")
                self._contents[key] = reader(path, self.scratch)
        return Source(name, path, selector, self._contents[key], self._claimed[key])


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
    """The exact name; failing that, a pattern such as D_*; failing that, either in any letter case."""
    return (
        [i for i, name in enumerate(names) if name in (item, item.lstrip("/"))]
        or [i for i, name in enumerate(names) if fnmatchcase(name, item)]
        or [i for i, name in enumerate(names) if fnmatchcase(name.casefold(), item.casefold())]
    )
