"""What the plots share: their axes, their colours, and names that stay text."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter

from dakm.arrays import Floats

Canvas = Axes | Figure | None

BLUE, ORANGE, GREY, INK = "#2f6fab", "#d9730d", "#b9c0c8", "#1f2933"
COLOURS = [colormaps["tab10"](at) for at in (0, 1, 2, 3, 4, 5, 6, 9)]
LONGEST_NAME = 28
# Points. Names that would have to be smaller are thinned out instead.
SMALLEST_TYPE, USUAL_TYPE = 6, 9


def axes(canvas: Canvas, width: float, height: float) -> Axes:
    """Axes are used as they are. An empty figure, or else a new one of pyplot's, gets this size in inches."""
    if isinstance(canvas, Axes):
        return canvas
    if canvas is None:
        from matplotlib import pyplot

        canvas = pyplot.figure()
    canvas.set_size_inches(width, height)
    canvas.set_layout_engine("constrained")
    return canvas.add_subplot()


def points(ax: Axes, which: Literal["x", "y"]) -> float:
    """The axes' width or height."""
    return 72 * (ax.bbox.width if which == "x" else ax.bbox.height) / ax.figure.dpi


def span(count: int, most: float = 9.5) -> float:
    """Inches for a row of named things: roomy for a few, and just legible for a hundred."""
    return min(0.36 * count, max(4.2, 0.105 * count), most)


def margin(names: Sequence[Any], longest: int = LONGEST_NAME) -> float:
    """Inches for the longest of some names."""
    return 0.07 * max(len(label(name, longest)) for name in names)


def label(name: Any, longest: int = LONGEST_NAME) -> str:
    """A user's name on one line, of bounded length, never read as mathtext, and fit for XML."""
    text = "".join("?" if unicodedata.category(letter) in ("Cc", "Cs", "Cn") else letter for letter in str(name))
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def name_ticks(ax: Axes, which: Literal["x", "y"], names: Sequence[Any], longest: int = LONGEST_NAME) -> None:
    """Name the positions 0, 1, ... as far as there is room."""
    labels = [label(name, longest) for name in names]
    axis = ax.xaxis if which == "x" else ax.yaxis
    room = points(ax, which) / np.ptp(axis.get_view_interval())
    shown = range(0, len(names), 1 if room >= SMALLEST_TYPE else math.ceil(1.4 * USUAL_TYPE / room))
    style: dict[str, Any] = {"fontsize": min(USUAL_TYPE, room * shown.step)}
    if which == "x" and 0.8 * style["fontsize"] * max(map(len, labels)) > room * shown.step:
        angle, va = (45, "top") if room > 14 else (90, "center")
        style |= {"rotation": angle, "ha": "right", "va": va, "rotation_mode": "anchor"}
    axis.set_ticks(shown, labels[:: shown.step], **style)
    ax.tick_params(axis=which, length=0 if shown.step == 1 else 2)


def as_percent(share: float, _position: Any = None) -> str:
    return f"{100 * share:.3g}%"


def heat_map(ax: Axes, values: Floats, meaning: str, top: float | None = None, shares: bool = True) -> AxesImage:
    low = min(0, np.nanmin(values))
    image = ax.imshow(values, cmap="Blues", vmin=low, vmax=top, aspect="auto", interpolation="nearest")
    inches = points(ax, "y") / 72
    shrink = min(1, 2.6 / inches)
    bar = ax.figure.colorbar(
        image, ax=ax, label=meaning, shrink=shrink, aspect=8 * inches * shrink, pad=0.02, fraction=0.05
    )
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(labelsize=USUAL_TYPE)
    if shares:
        bar.formatter = FuncFormatter(as_percent)
    ax.spines[:].set_visible(False)
    return image


def write_cells(ax: Axes, image: AxesImage, texts: Any) -> None:
    """Numbers on a heat map, if its cells are large enough for them."""
    rows, columns = np.shape(texts)
    width, height = points(ax, "x") / columns, points(ax, "y") / rows
    size = min(USUAL_TYPE, height / 1.3, width / (0.7 * max(2, np.char.str_len(texts).max())))
    if size >= SMALLEST_TYPE:
        dark = np.asarray(image.norm(np.asarray(image.get_array()))) > 0.6
        for row, column in np.argwhere(texts != ""):
            colour = "white" if dark[row, column] else INK
            ax.text(column, row, texts[row, column], ha="center", va="center", fontsize=size, color=colour)


def rows_of(
    canvas: Canvas, names: Sequence[Any], meaning: str, width: float = 4.2, longest: int = LONGEST_NAME
) -> Axes:
    """Axes with one named row each, from the top down, over a scale of values."""
    ax = axes(
        canvas, width + margin(names, longest), 0.8 + min(0.38 * max(2, len(names)), max(4, 0.2 * len(names)), 40)
    )
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=meaning)
    name_ticks(ax, "y", names, longest)
    plain(ax, "x")
    return ax


def plain(ax: Axes, grid: Literal["x", "y", "both"] = "both") -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.grid(axis=grid, color="#e6e9ed")
    ax.set_axisbelow(True)


def legend(ax: Axes, entries: Sequence[tuple[Any, Any]], longest: int = LONGEST_NAME) -> None:
    """Beside the axes, from (artist, name)."""
    # Matplotlib before 3.10 leaves out a label that starts with an underscore.
    handles, names = [artist for artist, _ in entries], [f" {label(name, longest)}" for _, name in entries]
    ax.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=USUAL_TYPE)
