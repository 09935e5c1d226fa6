"""Tables for people and JSON for programs. Users' names are printed as they are, never as markup."""

import codecs
import dataclasses
import io
import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
PLAIN_SIGNS = str.maketrans({"±": "+-", "×": "x", "−": "-", "–": "-", "…": "...", "ℓ": "l", "χ": "chi", "²": "2"})


def spell_out_missing_characters() -> None:
    """Have a terminal that lacks a character, as an ASCII one does, show a plain sign or an escape for it."""
    codecs.register_error("dakm", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="dakm")


def _spell_out(error: Any) -> tuple[bytes, int]:
    missing = error.object[error.start : error.end]
    return missing.translate(PLAIN_SIGNS).encode("ascii", "backslashreplace"), error.end


def _text(value: Any) -> Text:
    return Text(CONTROL.sub("?", "" if value is None else str(value)))


def say(line: str) -> None:
    Console().print(_text(line), soft_wrap=True)


def note(line: str) -> None:
    Console(stderr=True).print(_text(line), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """The first `left` columns are text, and the others numbers."""
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for at, name in enumerate(header):
        shown.add_column(_text(name), justify="left" if at < left else "right", overflow="fold")
    for row in rows:
        shown.add_row(*map(_text, row))
    console = Console()
    (console if console.is_terminal else Console(width=max(console.width, 120))).print(shown)


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{100 * share:.1f}"


def as_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else repr(value)
