"""Writing the page about a model or a sweep."""

import os
from pathlib import Path
from typing import Any

from dakm.errors import InputError
from dakm.estimators.persistence import load
from dakm.report.model_page import model_page
from dakm.report.parts import Page
from dakm.report.sweeps import sweep_page
from dakm.storage.atomic import replacing
from dakm.storage.outputs import REPORT, check_output, sealed
from dakm.sweep import Results, read_results


def write_report(source: Any, path: str | os.PathLike[str]) -> None:
    """Write one HTML file that needs no other.

    `source` is a fitted classifier, a model file, a sweep's results or a sweep's folder.
    """
    page = _page(source)
    check_output(path, REPORT)
    with replacing(path) as partial:
        partial.write_bytes(sealed(page.html().encode(errors="replace")))


def _page(source: Any) -> Page:
    name = None
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.exists():
            raise InputError(f"{source} does not exist. Give a model file or a sweep's folder.")
        name, source = path.resolve().name, read_results(path) if path.is_dir() else load(path)
    return sweep_page(source, name) if isinstance(source, Results) else model_page(source, name)
