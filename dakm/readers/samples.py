"""Sample ids, and the join of files by them."""

import unicodedata
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np

from dakm.arrays import Indices
from dakm.errors import InputError, listing
from dakm.readers.names import ID, is_numbering, says, side
from dakm.readers.sources import Source
from dakm.readers.table import Table


def as_text(values: np.ndarray) -> np.ndarray:
    """Labels or ids of any dtype as text. MATLAB's 3.0 is "3"."""

    def word(value: object) -> str:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return unicodedata.normalize("NFC", value.decode() if isinstance(value, bytes) else str(value)).strip()

    return np.array([word(value) for value in values.ravel().tolist()], dtype=str).reshape(values.shape)


def table_ids(source: Source, table: Table) -> np.ndarray | None:
    if table.id_column is None:
        return None
    ids = as_text(table.cells([table.id_column])[:, 0])
    # A first column that repeats itself holds classes or patients, if it is chosen as such or can be left out.
    share = len(set(ids)) / len(ids)
    is_guess = not ID.fullmatch(table.name(table.id_column))
    if (share < 1 and table.id_column in source.claimed) or (share <= 0.75 and is_guess and source.selector):
        return None
    if ids[-1].casefold() in ("total", "totals", "grand total", "sum"):
        raise InputError(f"{source.path} ends with a row called {str(ids[-1])!r}; expected samples only. Remove it.")
    return checked_ids(ids, source.origin(table.id_column))


def variable_ids(source: Source, key: str, n_rows: int) -> np.ndarray | None:
    """The variable called "ids" that goes with the variable `key`, if there is one."""
    assert not isinstance(source.contents, Table)
    for name, variable in source.contents.items():
        is_beside = side(name) == side(key) and name.rpartition("/")[0] in ("", key.rpartition("/")[0])
        if says(ID, name) and is_beside and variable.is_vector:
            origin = source.origin(name)
            if variable.kind not in ("numbers", "text") or max(variable.shape) != n_rows:
                raise source.unclear(f"needs {n_rows:,} plain ids in {name!r}, one for each row of {key!r}")
            return checked_ids(as_text(variable.read_whole(origin).ravel()), origin)
    return None


def checked_ids(ids: np.ndarray, origin: str) -> np.ndarray:
    counts = Counter(ids.tolist())
    if "" in counts:
        raise InputError(f"{origin}: sample {ids.tolist().index('') + 1} has no id. Give it one, or remove the row.")
    if len(counts) < len(ids):
        repeated = listing((repr(name) for name, count in counts.items() if count > 1), 5)
        raise InputError(f"{origin} is taken as sample ids, but repeats {repeated}. Give every row an id of its own.")
    return ids


def positions(wanted: np.ndarray, among: np.ndarray) -> Indices:
    """Where each of `wanted` stands in `among`, or -1."""
    index = {name: i for i, name in enumerate(among.tolist())}
    return np.array([index.get(name, -1) for name in wanted.tolist()], dtype=np.int64)


@dataclass
class Samples:
    """The samples in their order. Unless they are given, the first file that has ids supplies them."""

    count: int
    origin: str
    ids: np.ndarray | None = None
    _by_position: str | None = None
    _reordered: str | None = None
    _warned: bool = False

    def rows_in(self, origin: str, n_rows: int, ids: np.ndarray | None, *, partial: bool = False) -> Indices:
        """For each sample, its row in a file. With `partial`, a file with ids may leave samples out: -1."""
        if ids is not None and self.ids is not None:
            rows = positions(self.ids, ids)
            self._refuse_lacking(self.origin, origin, ids[positions(ids, self.ids) < 0])
            if not partial:
                self._refuse_lacking(origin, self.origin, self.ids[rows < 0])
            if np.any(np.diff(rows[rows >= 0]) < 0):
                self._reordered = origin
        elif n_rows != self.count:
            raise InputError(
                f"{origin} has {n_rows:,} rows, but {self.origin} has {self.count:,}. Expected one row for each "
                "sample, below at most one header line. Empty lines do not count: write NA for a missing label."
            )
        else:
            rows = np.arange(n_rows)
            if ids is None:
                self._by_position = origin
            else:
                self.ids, self.origin = ids, origin
        if self._by_position and self._reordered:
            raise InputError(
                f"{self._by_position} has no sample ids, while {self.origin} and {self._reordered} list theirs in "
                "different orders, so its rows could follow either. Give a table a column called 'id', and an array a "
                "variable called 'ids' beside it, as in numpy.savez(FILE, K=K, ids=ids)."
            )
        if self._by_position and self.ids is not None and not self._warned and not is_numbering(self.ids.tolist()):
            self._warned = True
            first = listing(map(repr, self.ids.tolist()), 3)
            message = f"{self._by_position} has no sample ids, so its rows are taken in the order of {self.origin}"
            warnings.warn(f"{message}: {first}.", stacklevel=1)
        return rows

    @staticmethod
    def _refuse_lacking(lacker: str, holder: str, ids: np.ndarray) -> None:
        if len(ids):
            raise InputError(
                f"{lacker} lacks samples that {holder} has: {listing(map(repr, ids.tolist()), 5)}. "
                "Files are joined by id: spell the ids alike, and add or remove those samples. A table with "
                "a sample in each column must be transposed first."
            )
