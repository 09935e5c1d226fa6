"""A sweep's folder. Each row is a file of its own, written after its model, so a kill loses only what was running."""

import csv
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dakm.digest import digest
from dakm.errors import DamagedError, InputError
from dakm.storage.atomic import replacing
from dakm.storage.outputs import FileKind, check_output, refuse_inside_store
from dakm.storage.records import check_version
from dakm.storage.tables import write_csv
from dakm.sweep.parameters import PARAMETERS
from dakm.sweep.results import CLASS_COLUMNS, TARGET_COLUMNS, Results, Run, make_table, summarise

FORMAT = 1
INDEX, TABLE, RUNS, LOCK = "sweep.json", "results.csv", "runs", ".sweep.lock"


@dataclass(frozen=True)
class Index:
    """What the latest job in a folder was asked to do."""

    store: str
    fingerprint: str
    versions: dict[str, str]
    metric: str
    splits: list[str | None]
    runs: list[Run]


def _is_table(path: Path) -> bool:
    """Recognise the table of results, unless someone has added a column or a line of their own."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        header, *rows = csv.reader(file)
    return (
        header[:3] == ["run", "split", "status"]
        and set(header) <= {*CLASS_COLUMNS, *TARGET_COLUMNS, *PARAMETERS}
        and all(len(row) == len(header) and row[2] in ("ok", "failed") for row in rows)
    )


RESULTS = FileKind("a table of results as dakm wrote it", _is_table)


def row_file(run: Run, split: str | None, suffix: str) -> str:
    """Relative to the folder. The digest keeps apart splits whose names a file system would confuse."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "_", split or "all")[:40]
    return f"{RUNS}/{digest(run.parameters)}/{readable}-{digest(split)[:8]}{suffix}"


class Folder:
    def __init__(self, path: Path, index: Index) -> None:
        self.path, self.index = path, index
        self.rows = {(run.name, split): self._read_row(run, split) for run in index.runs for split in index.splits}

    def finished(self, run: Run, split: str | None) -> bool:
        """A row that failed, or whose files were deleted, is computed again."""
        row = self.rows[run.name, split]
        files = (row[name] for name in ("model", "classes", "targets") if name in row)
        return row.get("status") == "ok" and all((self.path / file).is_file() for file in files)

    def add(self, run: Run, split: str | None, row: dict[str, Any]) -> None:
        row = row | {"versions": self.index.versions, "fingerprint": self.index.fingerprint}
        _write_json({"split": split, "parameters": run.parameters} | row, self.file(run, split, ".json"))
        self.rows[run.name, split] = row
        self.write_table()

    def file(self, run: Run, split: str | None, suffix: str) -> Path:
        path = self.path / row_file(run, split, suffix)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write_table(self) -> None:
        check_output(self.path / TABLE, RESULTS)
        write_csv(self._table(), self.path / TABLE)

    def results(self) -> Results:
        info = {name: getattr(self.index, name) for name in ("store", "fingerprint", "versions", "splits")}
        return summarise(self.index.runs, self._table(), self.index.metric, info)

    def _table(self) -> Any:
        rows = [row | {"run": name, "split": split} for (name, split), row in self.rows.items() if row]
        return make_table(self.index.runs, rows, self.index.metric)

    def _read_row(self, run: Run, split: str | None) -> dict[str, Any]:
        path = self.path / row_file(run, split, ".json")
        try:
            row = json.loads(path.read_bytes())
            return row if row["fingerprint"] == self.index.fingerprint else {}
        except FileNotFoundError:
            return {}
        except (KeyError, TypeError, ValueError):
            warnings.warn(f"{path} is damaged, so its row counts as not yet computed.", stacklevel=2)
            return {}


def read_results(folder: str | os.PathLike[str]) -> Results:
    """What a sweep has computed so far. It may still be running."""
    return Folder(Path(folder), _read_index(Path(folder))).results()


def inspect(path: Path, index: Index) -> Folder:
    """The rows that `path` already has for `index`. Nothing is written."""
    refuse_inside_store(path)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, but a sweep writes a folder. Choose another name.")
    if (path / INDEX).exists():
        if (earlier := _read_index(path)).fingerprint != index.fingerprint and any(path.glob(f"{RUNS}/*/*.json")):
            raise InputError(
                f"The store has changed: the results in {path} are from {earlier.store} with the fingerprint "
                f"{earlier.fingerprint}, and {index.store} now has {index.fingerprint}. Its kernels, labels or splits "
                "differ, so write to another folder, or delete this one."
            )
    elif taken := [name for name in (TABLE, RUNS) if (path / name).exists()]:
        raise InputError(f"{path} holds {taken[0]} but no {INDEX}, so it is left alone. Choose another folder.")
    return Folder(path, index)


@contextmanager
def claim(path: Path, index: Index) -> Iterator[Folder]:
    """The folder, for this job alone. The system drops the lock when the process ends, however it ends."""
    if not (path / LOCK).exists():
        inspect(path, index)  # Someone else's folder does not even get a lock file.
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another sweep is running in {path}. Wait for it, or choose another folder.") from None
    with lock:
        folder = inspect(path, index)
        for pattern in (f".{INDEX}.*.partial", f".{TABLE}.*.partial", f"{RUNS}/*/.*.partial"):
            for leftover in path.glob(pattern):
                leftover.unlink()
        check_output(path / TABLE, RESULTS)
        _write_json({"format": FORMAT} | asdict(index), path / INDEX)
        folder.write_table()
        yield folder


def _read_index(folder: Path) -> Index:
    path = folder / INDEX
    if not path.is_file():
        raise InputError(f"There is no sweep in {folder}: it has no {INDEX}. Make one with `dakm sweep`.")
    try:
        found = json.loads(path.read_bytes())
        check_version(found.pop("format"), FORMAT, f"The sweep in {folder}")
        return Index(**found | {"runs": [Run(**run) for run in found["runs"]]})
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise DamagedError(f"{path} is damaged, or not dakm's. Run the sweep into another folder.") from None


def _write_json(contents: dict[str, Any], path: Path) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(contents, indent=1, allow_nan=False) + "\n", encoding="utf-8")
