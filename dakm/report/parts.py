"""What a page is made of, and its HTML. Every string is text: the template escapes it."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style
from matplotlib.figure import Figure

import dakm

# The browser draws the text, so that it can use any font that has the letters.
SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "dakm", "font.sans-serif": ["DejaVu Sans", "Verdana"]}


@dataclass(frozen=True)
class Picture:
    caption: str
    address: str  # a data: URL


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]  # a cell that is a dict is shown as names with remarks
    numbers: Sequence[int] = ()  # the columns to align on the right


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()

    @property
    def empty(self) -> bool:
        return not (self.text or self.pictures or any(table.rows for table in self.tables))


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    figures: dict[str, str]  # the headline numbers, by what they count
    notes: Sequence[str]  # what the reader must not miss
    sections: Sequence[Section]

    def html(self) -> str:
        environment = Environment(
            loader=PackageLoader("dakm.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template("page.html").render(page=self, version=dakm.__version__)


def picture(plot: Callable[[Any, Figure], Any], subject: Any, caption: str) -> Picture:
    """A plot as an SVG image, in Matplotlib's default style whatever the user's own is."""
    with style.context(["default", SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        plot(subject, figure := Figure())
        figure.savefig(svg := io.BytesIO(), format="svg", dpi=192, metadata={"Date": None, "Creator": None})
    return Picture(caption, f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}")


def number(value: float | None, spec: str = ".4f") -> str:
    return "–" if value is None or math.isnan(value) else format(value, spec)


def count(how_many: int, one: str, several: str = "") -> str:
    return f"{how_many:,} {one if how_many == 1 else several or one + 's'}"
