"""Panels with their letters, titles and axes, and the legend and the words around them."""

import math
import string
import textwrap
from collections.abc import Callable, Iterable, Sequence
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
LINE_INCHES = 0.18  # of small text
NAME_LETTERS = 36  # in a line of a name, such as a future's
MOST_TICKS = 7
INDENT = "\N{EM SPACE}\N{EN SPACE}"  # of a title, to leave room for its panel's letter


def inches(width: float, height: float) -> tuple[float, float]:
    """A size that grows with the text of seaborn's context."""
    scale = plt.rcParams["font.size"] / 12
    return scale * width, scale * height


def colours(count: int) -> list[Any]:
    return style.PALETTE[:count] if count <= 6 else list(sns.color_palette(style.COLOUR_MAP, count))


def panels(count: int, across: int, width: float, height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """So many, at most `across` side by side, each of this size in inches. `options` go to `plt.subplots`."""
    if not count:
        figure = plt.figure(figsize=inches(5, 0.6))
        figure.text(0.5, 0.5, "Nothing was measured", ha="center", va="center")
        return figure, []
    across, down = min(across, count), math.ceil(count / across)
    size = inches(width * across, height * down + 0.7)
    figure, axes = plt.subplots(down, across, figsize=size, squeeze=False, **options)
    for unused in axes.flat[count:]:
        unused.remove()
    return figure, list(axes.flat[:count])


def grid(count: int, share: bool = False) -> tuple[Figure, list[Axes]]:
    """Panels of the usual size, up to three side by side."""
    across = 2 if count == 4 else min(count, 3)
    size = (6, 3.5) if count == 1 else (max(3.7, 9 / across), 3.1)
    return panels(count, across, *size, sharey=share)


def wrapped(text: object, width: int = NAME_LETTERS) -> str:
    """Users' text as a label, whole, in lines of at most so many letters. Its own line breaks stay."""
    return style.literal(_filled(str(text), width))


def _filled(text: str, width: int) -> str:
    return "\n".join(textwrap.fill(line, width) for line in text.splitlines())


def _lines(texts: Iterable[str]) -> int:
    """How many the longest has."""
    return max((text.count("\n") + 1 for text in texts), default=1)


def _heighten(figure: Any, lines: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches(1, LINE_INCHES)[1] * max(lines, 0))


def title(axes: Axes, *lines: str, width: int = NAME_LETTERS) -> None:
    axes.set_title(wrapped("\n".join(filter(None, lines)), width), loc="left", fontsize="small")


def rows(axes: Axes, names: Sequence[str], width: int = NAME_LETTERS) -> None:
    """Name the rows 0, 1, ... of a panel from its top down. The figure grows until the names fit."""
    labels = [wrapped(name, width) for name in names]
    axes.set_yticks(range(len(labels)), labels, fontsize="small")
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    figure: Any = axes.figure
    needed = len(labels) * 1.25 * _lines(labels) * inches(1, LINE_INCHES)[1]
    figure.set_figheight(max(figure.get_figheight(), needed / axes.get_position().height))


def columns(axes: Axes, names: Sequence[str], most: int) -> None:
    """Name the places 0, 1, ... along a panel's foot, or evenly spaced ones if there are more than `most`.

    Names that would not fit side by side stand upright.
    """
    places = range(0, len(names), -(-len(names) // most))
    figure: Any = axes.figure
    room = _letters(figure) * axes.get_position().width / len(places)  # letters for each
    shown = [names[at] for at in places]
    if max(len(word) for name in shown for word in name.split() or [""]) < room:
        axes.set_xticks(places, [wrapped(name, int(room)) for name in shown], fontsize="small")
        return
    lines = max(1, int(room / (LETTERS_PER_INCH * LINE_INCHES)) - 1)  # that fit, with one to spare
    width = max(NAME_LETTERS // 2, math.ceil(max(map(len, shown)) / lines))
    axes.set_xticks(places, [wrapped(name, width) for name in shown], fontsize="x-small", rotation=90)


def finish(figure: Figure) -> None:
    """Give each of several panels its letter, and make the figure taller by what long labels take."""
    drawn = [axes for axes in figure.axes if axes.axison and axes.get_label() != "<colorbar>"]
    for axes, mark in zip(drawn if len(drawn) > 1 else [], string.ascii_lowercase, strict=False):
        # Above the panel and not beside it, where the ticks are.
        text = INDENT + axes.get_title("left").replace("\n", f"\n{INDENT}")
        heading = axes.set_title(text, loc="left", fontsize="small")
        axes.annotate(mark, (0, 1), xycoords=heading, va="top", fontsize="small", weight="bold")
    if drawn:
        ticks = [label for axes in drawn for label in axes.get_xticklabels()]
        upright = [line for label in ticks if label.get_rotation() for line in label.get_text().splitlines()]
        head = _lines(axes.get_title("left") for axes in drawn)
        foot = max([_lines(label.get_text() for label in ticks), *(len(line) / 2.5 for line in upright)])
        _heighten(figure, (max(head - 2, 0) + foot - 1) * drawn[0].get_gridspec().nrows)  # type: ignore[union-attr]


def _letters(figure: Figure) -> float:
    """How many fit across it."""
    return LETTERS_PER_INCH * figure.get_figwidth() / inches(1, 1)[0]


def legend(figure: Figure, *shown: Axes) -> None:
    """Of the named series of these panels, each name once."""
    named = {
        name: line for axes in shown for line, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not named:
        return
    labels = [_filled(label, min(2 * NAME_LETTERS, int(_letters(figure)) - 12)) for label in named]
    widths = [8 + max(map(len, label.splitlines())) for label in labels]
    across = len(labels) if sum(widths) <= _letters(figure) else max(1, int(_letters(figure) // max(widths)))
    figure.legend(named.values(), labels, loc="outside upper center", ncols=across, fontsize="small")
    _heighten(figure, math.ceil(len(labels) / across) * (_lines(labels) + 0.3) - 1.3)


def note(figure: Figure, *sentences: str) -> None:
    """What must stay with the picture wherever it goes, such as the meaning of its bars."""
    if text := " ".join(filter(None, sentences)):
        text = wrapped(text, int(1.2 * _letters(figure)))
        figure.supxlabel(text, fontsize="x-small", color="0.3")
        _heighten(figure, _lines([text]) - 1)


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
