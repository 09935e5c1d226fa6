"""Where an output may go: never over an input, into a store, or over a file that dakm did not write as it stands."""

import csv
import hashlib
import json
import math
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

from dakm.errors import InputError

# A zip's first entry has its name at byte 30, where it can still be read if the file is cut short.
MODEL_START = re.compile(rb"PK\x03\x04.{26}(arrays/0|dakm\.json)", re.DOTALL)
# Reports had no checksum before version 0.3.
UNSEALED_REPORT = re.compile(
    rb"<!DOCTYPE html>.*<footer>Written by dakm 0\.[12]\.0\.</footer>\s*</body>\s*</html>\s*", re.DOTALL
)
INTERVAL_COLUMNS = "prediction", "lower", "upper"


@dataclass(frozen=True)
class FileKind:
    """A kind of file that dakm writes, and how to tell one by its contents."""

    name: str
    recognises: Callable[[Path], bool]


def check_output(
    path: str | os.PathLike[str], kind: FileKind | None = None, inputs: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Refuse a path that cannot or must not be written. Only an empty file or one of `kind` may be there already."""
    if is_stream(path):
        return
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    refuse_inside_store(path)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: the folder {target.parent} is read-only.")
    if not target.exists():
        return
    if any(Path(given).exists() and target.samefile(given) for given in inputs):
        raise InputError(f"{path} is also an input, so it is left alone. Choose another name.")
    if not target.is_file() or (kind and target.stat().st_size and not kind.recognises(target)):
        what = kind.name if kind else "a file"
        raise InputError(f"{path} exists and is not {what}, so it is left alone. Move it, or write elsewhere.")
    if not os.access(target, os.W_OK):
        raise InputError(f"{path} is write-protected, so it is left alone. Choose another name.")


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Tell whether the path is a terminal or a pipe, such as /dev/stdout, which is written and never replaced."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def refuse_inside_store(path: str | os.PathLike[str]) -> None:
    """Refuse a path in a store's folder, which is copied, rebuilt and deleted as a whole."""
    target = Path(os.path.realpath(path))
    if store := next(filter(_is_store, (target, *target.parents)), None):
        raise InputError(f"Cannot write {path} inside the store {store}, which is left alone. Choose another place.")


def _is_store(folder: Path) -> bool:
    try:
        return "dakm" in json.loads((folder / "zarr.json").read_bytes())["attributes"]
    except (OSError, LookupError, TypeError, ValueError):
        return False


def _is_model(path: Path) -> bool:
    """Recognise a model, also a damaged one, whose remedy is to train it again."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "dakm.json" in archive.namelist()
    except (zipfile.BadZipFile, OSError, NotImplementedError, ValueError):
        with path.open("rb") as file:
            return bool(MODEL_START.match(file.read(64)))


def _is_predictions(path: Path) -> bool:
    """Recognise predictions by their columns, and by each row's prediction being the one that its numbers give."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            # Apostrophes may have been added to keep text from becoming a formula.
            rows = ([cell.replace("'", "") for cell in row] for row in csv.reader(file))
            header = next(rows)
            first = int(header[:1] in (["id"], ["row"]))
            if _are_intervals(header[first:]):
                return _centred_in_intervals((row[first:] for row in rows), len(header) - first)
            at = header.index("prediction")
            prefixes, _, classes = zip(*(name.partition("_") for name in header[at + 1 :]), strict=True)
            if header[:at] not in ([], ["id"], ["row"]) or set(prefixes) not in ({"p"}, {"score"}):
                return False
            # If the leading probabilities always sum to 1, someone has added the rest, such as a p_value.
            rules, leading = PREDICTION_RULES[prefixes[0]], set(range(2, len(classes)))
            for row in rows:
                values = dict(zip(classes, map(float, row[at + 1 :]), strict=True))
                if not (rules := [rule for rule in rules if rule(row[at], values)]):
                    return False
                sums = [0, *accumulate(values.values())] if leading else []
                leading = {count for count in leading if math.isclose(sums[count], 1, rel_tol=1e-12)}
            return _most_probable in rules or not leading
    except (csv.Error, StopIteration, ValueError):
        return False


def _are_intervals(header: list[str]) -> bool:
    """Whether each target has its columns, as in prediction, lower, upper or prediction_fat, lower_fat, upper_fat."""
    suffixes = [name.removeprefix(INTERVAL_COLUMNS[0]) for name in header[::3]]
    return bool(header) and header == [column + suffix for suffix in suffixes for column in INTERVAL_COLUMNS]


def _centred_in_intervals(rows: Iterable[list[str]], width: int) -> bool:
    """Whether each prediction lies midway between its limits, or has none."""
    for row in rows:
        if len(row) != width:
            return False
        for prediction, lower, upper in zip(map(float, row[::3]), row[1::3], row[2::3], strict=True):
            low, high = map(float, (lower, upper)) if lower or upper else (prediction, prediction)
            if not math.isclose(low + high, 2 * prediction, rel_tol=1e-12, abs_tol=1e-12 * abs(high - low)):
                return False
    return True


def _highest(prediction: str, values: dict[str, float]) -> bool:
    return values.get(prediction) == max(values.values())


def _most_probable(prediction: str, values: dict[str, float]) -> bool:
    return _highest(prediction, values) and math.isclose(sum(values.values()), 1, abs_tol=1e-5)


def _sign_of_one_score(prediction: str, values: dict[str, float]) -> bool:
    return len(values) == 1 and (prediction in values) == (max(values.values()) > 0)


def _labels_above(threshold: float, prediction: str, values: dict[str, float]) -> bool:
    # A probability that is a hair above one half may have been rounded to it.
    return prediction in (
        ";".join(label for label, value in values.items() if value > threshold),
        ";".join(label for label, value in values.items() if value >= threshold),
    )


PREDICTION_RULES: dict[str, Sequence[Callable[[str, dict[str, float]], bool]]] = {
    "p": [_most_probable, partial(_labels_above, 0.5)],
    "score": [_highest, _sign_of_one_score, partial(_labels_above, 0)],
}


def sealed(page: bytes) -> bytes:
    """Return the page with a last line that holds its checksum, by which an unedited report is known."""
    return page + f"\n<!-- dakm {hashlib.sha256(page).hexdigest()} -->".encode()


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(9) != b"<!DOCTYPE":
            return False
    page = path.read_bytes()
    return page == sealed(page.rpartition(b"\n")[0]) or bool(UNSEALED_REPORT.fullmatch(page))


MODEL = FileKind("a dakm model", _is_model)
PREDICTIONS = FileKind("predictions as dakm wrote them", _is_predictions)
REPORT = FileKind("a report as dakm wrote it", _is_report)
