"""Sample ids, and the join of files by them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dakm.arrays import Indices
from dakm.errors import InputError, listing


def n_distinct(ids: np.ndarray) -> int:
    return pc.count_distinct(pa.array(ids)).as_py()


def checked_ids(ids: np.ndarray, origin: str, are_distinct: bool = False) -> np.ndarray:
    for row in np.flatnonzero(ids == "")[:1]:
        raise InputError(f"{origin}: sample {row + 1} has no id. Give it one, or remove the row.")
    if not are_distinct and n_distinct(ids) < len(ids):
        repeated = listing((repr(name) for name, count in Counter(ids.tolist()).items() if count > 1), 5)
        raise InputError(
            f"{origin} is taken as sample ids, but repeats {repeated}. Give every row an id of its own, or name the "
            "columns that tell the rows apart with --id-column."
        )
    return ids


def positions(wanted: np.ndarray, among: np.ndarray) -> Indices:
    """Where each of the ids `wanted` stands in `among`, or -1. R's spellings P.1 and X62H match P-1 and 62H."""
    ours, theirs = pa.array(wanted, pa.string()), pa.array(among, pa.string())
    found = pc.index_in(ours, theirs).fill_null(-1).to_numpy().astype(np.int64)
    lost, free = np.flatnonzero(found < 0), np.delete(np.arange(len(among)), found[found >= 0])
    if len(lost) and len(free):
        ours, theirs = ours.take(lost), theirs.take(free)
        again = pc.coalesce(pc.index_in(_as_r_spells(ours), theirs), pc.index_in(ours, _as_r_spells(theirs)))
        again = again.fill_null(-1).to_numpy()
        is_one = (again >= 0) & (np.bincount(again + 1)[again + 1] == 1)
        found[lost[is_one]] = free[again[is_one]]
    return found


def _as_r_spells(ids: pa.Array) -> pa.Array:
    """R's make.names, which read.csv applies to every header."""
    prefixed = pc.replace_substring_regex(ids, r"^([^\pL.]|\.\d)", r"X\1", max_replacements=1)
    return pc.replace_substring_regex(prefixed, r"[^\pL\pN._]", ".")


def _plain(ids: np.ndarray) -> list[str]:
    """Ids without what spreadsheets and people change by mistake: case, punctuation and leading zeros."""
    unpadded = pc.replace_substring_regex(pc.utf8_lower(pa.array(ids, pa.string())), r"(^|\D)0+(\d)", r"\1\2")
    return pc.replace_substring_regex(unpadded, r"[^\pL\pN]", "").to_pylist()


@dataclass
class Samples:
    """The samples in their order. Unless they are given, the first file that has ids supplies them."""

    count: int
    origin: str
    ids: np.ndarray | None = None
    is_training: bool = True
    _by_position: str | None = None
    _reordered: str | None = None

    def admit(self, origin: str, ids: np.ndarray, more: bool) -> None:
        """Take in a view's file, which may lack samples and, if `more`, bring new ones. Misspelt ids are refused."""
        if self.ids is None or np.array_equal(ids, self.ids):
            return
        rows = positions(self.ids, ids)
        extra, lacking = np.delete(ids, rows[rows >= 0]), self.ids[rows < 0]
        if 2 * (rows >= 0).sum() <= min(len(ids), self.count) or not more:
            self._refuse_lacking(self.origin, origin, extra)
        if len(extra):
            self._refuse_lacking(self.origin, origin, extra[np.isin(_plain(extra), _plain(lacking))])
            self.ids, self.count = np.concatenate([self.ids, extra]), self.count + len(extra)
            self.origin = f"{self.origin} or {origin}"

    def rows_in(self, origin: str, n_rows: int, ids: np.ndarray | None, *, partial: bool = False) -> Indices:
        """For each sample, its row in a file. With `partial`, a file with ids may leave samples out: -1."""
        if ids is not None and self.ids is not None:
            rows = np.arange(n_rows) if np.array_equal(ids, self.ids) else positions(self.ids, ids)
            self._refuse_lacking(self.origin, origin, np.delete(ids, rows[rows >= 0]))
            if not partial:
                self._refuse_lacking(origin, self.origin, self.ids[rows < 0])
            if np.any(np.diff(rows[rows >= 0]) < 0):
                self._reordered = origin
        elif n_rows != self.count:
            raise InputError(
                f"{origin} has {n_rows:,} rows, but {self.origin} has {self.count:,}. Expected one row for each "
                "sample. Empty lines do not count: write NA for a missing label."
                + " If one starts with a header such as 0, put a name there."
                * (abs(n_rows - self.count) == 1)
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
        return rows

    @staticmethod
    def _refuse_lacking(lacker: str, holder: str, ids: np.ndarray) -> None:
        if len(ids):
            raise InputError(
                f"{lacker} lacks samples that {holder} has: {listing(map(repr, ids.tolist()), 5)}. Files are joined "
                "by id: spell the ids alike, and add or remove those samples. --id-column names the column of ids."
            )
