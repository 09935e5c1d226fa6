"""Reading a sweep file: its syntax and its keys."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from typing import Any

from dakm.errors import InputError
from dakm.readers import read_text

DECIMAL_COMMA = "Write decimals with a point (0.1, not 0,1), and a comma and a space between the items of a list."
SYNTAX_HINTS = {
    r"\d,\d|;": DECIMAL_COMMA,
    r"[=\[,]\s*(?!true|false)(?i:true|false)\b": "Write true and false in lower case.",
    r"[“”‘’]": 'Use straight quotes: ".',
    r"\\": "Write paths with /, or between single quotes.",
    r"\xa0": "The line has a no-break space; use a plain one.",
    r"=\s*\[?\s*(?!true|false)[A-Za-z]": 'Put words between quotes, such as "none".',
    r"^[^=\[]*$": "A line is `key = value`, `[[run]]`, or a comment that starts with #.",
}
# Valid TOML, but [1,5, 10] may well mean 1.5 and 10. [1,5,10] and [0.1,1, 10] are not in doubt.
DOUBTFUL_LIST = re.compile(r"^[^#\n]*?=\s*(\[(?=[^]]*\d,\d)(?=[^]]*,\s+\d)[\d\s,]*])", re.MULTILINE)
ELSEWHERE = {
    **dict.fromkeys(("store", "splits", "run"), "It belongs at the top of the file, above the first [[run]]."),
    **dict.fromkeys(("kernel", "kernel_params", "standardize", "views"), "It is an option of `dakm build`."),
    **dict.fromkeys(("n_jobs", "workers", "verbose"), "It is no part of a run: give it to the command or run_sweep."),
}


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    text = read_text(os.fspath(path))
    try:
        found = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = (text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2])[:200]
        hint = next((hint for pattern, hint in SYNTAX_HINTS.items() if re.search(pattern, line)), "")
        raise InputError(f"{path} is not valid TOML: {error}, in {line!r}. {hint}".strip()) from None
    if doubtful := DOUBTFUL_LIST.search(text):
        number = text.count("\n", 0, doubtful.start(1)) + 1
        raise InputError(f"{path}, line {number}: {doubtful[1]!r} may hold a decimal comma. {DECIMAL_COMMA}")
    return found


def known_keys(table: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The table under the keys' own spelling: letter case, stray spaces and - for _ do not matter."""
    spelling, found = {name.lower(): name for name in known}, {}
    for key, value in table.items():
        plain = re.sub(r"[-\s]+", "_", str(key).strip().lower())
        if plain not in spelling:
            close = [f"Did you mean {spelling[name]}?" for name in difflib.get_close_matches(plain, spelling, 1)]
            advice = ELSEWHERE.get(plain) or next(iter(close), f"The keys are {', '.join(known)}.")
            raise InputError(f"unknown key {key!r}. {advice}")
        if spelling[plain] in found:
            raise InputError(f"{spelling[plain]} is given twice, once as {key!r}. Keep one.")
        found[spelling[plain]] = value
    return found
