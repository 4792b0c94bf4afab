"""Panels with their letters, titles and axes, and the legend and the words around them."""

import math
import string
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from driftlab.figures import style
from driftlab.study.names import capital, number

Results = Callable[[str], xr.Dataset]  # gives each result by its node's name, such as `analyses/octaves`

LETTERS_PER_INCH = 12  # of small text
MOST_TICKS = 7


def inches(width: float, height: float) -> tuple[float, float]:
    """A size that grows with the text of seaborn's context."""
    scale = plt.rcParams["font.size"] / 12
    return scale * width, scale * height


def colours(count: int) -> list[Any]:
    return style.PALETTE[:count] if count <= 6 else list(sns.color_palette(style.COLOUR_MAP, count))


def grid(count: int, columns: int = 3, share: bool = False) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, columns)
    rows = math.ceil(count / columns)
    size = (6, 4.2) if count == 1 else (max(3.7, 9 / columns) * columns, 3.1 * rows + 0.7)
    figure, axes = plt.subplots(rows, columns, figsize=inches(*size), squeeze=False, sharey=share)
    for unused in axes.flat[count:]:
        unused.remove()
    return figure, list(axes.flat[:count])


def title(axes: Axes, *lines: str, width: int = 36) -> None:
    text = "\n".join(textwrap.fill(line, width) for line in lines if line)
    axes.set_title(style.literal(text), loc="left", fontsize="small")


def letter(figure: Figure) -> None:
    """Give each of several panels its letter."""
    panels = [axes for axes in figure.axes if axes.axison and axes.get_label() != "<colorbar>"]
    for axes, mark in zip(panels if len(panels) > 1 else [], string.ascii_lowercase, strict=False):
        raised = mark + "\n" * axes.get_title("left").count("\n")
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "ha": "right"}
        axes.annotate(raised, (0, 1), (-7, plt.rcParams["axes.titlepad"]), weight="bold", **place)


def _letters(figure: Figure) -> float:
    """How many fit across it."""
    return LETTERS_PER_INCH * figure.get_figwidth() / inches(1, 1)[0]


def legend(figure: Figure, axes: Axes) -> None:
    """Of the named series of this panel, which stand for those of all."""
    handles, labels = axes.get_legend_handles_labels()
    if labels:
        in_a_row = sum(len(label) + 8 for label in labels) <= _letters(figure)
        columns = len(labels) if in_a_row else max(1, int(_letters(figure) // (8 + max(map(len, labels)))))
        figure.legend(handles, labels, loc="outside upper center", ncols=columns, fontsize="small")


def note(figure: Figure, *sentences: str) -> None:
    """What must stay with the picture wherever it goes, such as the meaning of its bars."""
    if text := " ".join(filter(None, sentences)):
        wrapped = textwrap.fill(text, int(1.2 * _letters(figure)))
        figure.supxlabel(style.literal(wrapped), fontsize="x-small", color="0.3")


def finding(figure: Figure, sentence: str, setting: str = "") -> None:
    """What this result shows. It is stored with the picture, and opens its caption in the report."""
    figure.set_label(f"With {setting}, {sentence}" if setting else capital(sentence))


def plain_numbers(axis: Axis) -> None:
    """Label a logarithmic axis that spans few powers of ten with ordinary numbers."""
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_formatter(NullFormatter())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 4 * low else MaxNLocator(4))
    if high < 100 * low or (low > 1e-3 and high < 1e5 * min(1, low)):
        axis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 3)))


def times_of(dataset: xr.Dataset) -> tuple[np.ndarray, str]:
    """The times in `after`, in years if those are known, and their unit."""
    if "years" in dataset.coords and dataset["years"].ndim <= 1:
        return dataset["years"].values, "year"
    return dataset["after"].values, "generation"


def calendar_of(dataset: xr.Dataset) -> list[str]:
    """The calendar year of each time in `after`, if those are known."""
    if "year" not in dataset.coords or dataset["year"].ndim > 1:
        return []
    return [f"{year:.10g}" for year in dataset["year"].values.ravel().tolist()]


def time_axis(axes: Axes, times: np.ndarray, names: Sequence[str] = ()) -> None:
    """Logarithmic, with 0 one step before the first other time. Any `names` stand in place of the times."""
    axes.set_xscale("symlog", linthresh=times[times > 0].min() if times.any() else 1, linscale=0.7)
    places = axes.xaxis.get_transform().transform(times)
    ticks = [len(times) - 1]
    for at in reversed(range(len(times) - 1)):
        if places[ticks[-1]] - places[at] >= np.ptp(places) / MOST_TICKS:
            ticks.append(at)
    axes.set_xticks(times[ticks], [names[at] if names else number(times[at].item()) for at in ticks])
    axes.minorticks_off()
    axes.margins(x=0.07)
