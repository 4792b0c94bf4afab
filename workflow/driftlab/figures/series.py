"""Drawing results that have replicates, speciation values and swept keys."""

import itertools
import json
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.figures import style

Item = TypeVar("Item")
Series = tuple[str, xr.Dataset]
Results = Callable[[str], xr.Dataset]  # gives each result by its node's name, such as `analyses/octaves`

MOST_SHOWN = 12  # panels in a figure, and series in a panel


def settings_of(dataset: xr.Dataset) -> list[str]:
    return ["speciation", *json.loads(dataset.attrs["swept"])]


def points(dataset: xr.Dataset) -> list[tuple[dict[str, Any], str]]:
    """The swept values of each point, and what the names of its own results start with."""
    swept = settings_of(dataset)[1:]
    if not swept:
        return [({}, "")]
    places = itertools.product(*(dataset[key].values.tolist() for key in swept))
    folders = dataset["folder"].transpose(*swept).values.ravel()
    return [
        (dict(zip(swept, place, strict=True)), f"{folder}/")
        for place, folder in zip(places, folders, strict=True)
    ]


def label(dataset: xr.Dataset, keys: Sequence[str], swept: Sequence[str]) -> str:
    """The values that a selection has for these keys, each under the shortest name that is clear."""
    words = []
    for key in keys:
        value, last = dataset[key].item(), key.rpartition(".")[2]
        name = last if sum(other.endswith(last) for other in swept) == 1 else key
        text = f"{value:g}" if isinstance(value, float) else str(value)
        words.append(
            f"{'ν' if key == 'speciation' else name} = {text if len(text) < 60 else '…' + text[-58:]}"
        )
    return style.literal(", ".join(words))


def split(dataset: xr.Dataset, keys: Sequence[str]) -> list[Series]:
    """The dataset at each combination of these keys, or at evenly spaced ones where there are too many."""
    places = list(itertools.product(*(range(dataset.sizes[key]) for key in keys)))
    shown = np.unique(np.linspace(0, len(places) - 1, MOST_SHOWN).round().astype(int))
    parts = [dataset.isel(dict(zip(keys, places[at], strict=True))) for at in shown]
    return [(label(part, keys, settings_of(dataset)), part) for part in parts]


def note_omissions(figure: Figure, dataset: xr.Dataset, shown: int) -> None:
    if shown < (total := math.prod(dataset.sizes[key] for key in settings_of(dataset))):
        figure.suptitle(f"{shown} of {total} settings, evenly spaced", fontsize="small")


def colours(count: int) -> list[Any]:
    return style.PALETTE[:count] if count <= 6 else list(sns.color_palette(style.COLOUR_MAP, count))


def grid(count: int, columns: int = 3, share: bool = False) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, columns)
    rows = math.ceil(count / columns)
    size = (6.4, 4.4) if count == 1 else (4.2 * columns, 3.4 * rows + 0.6)
    figure, axes = plt.subplots(rows, columns, figsize=size, squeeze=False, sharey=share)
    for unused in axes.flat[count:]:
        unused.set_axis_off()
    return figure, list(axes.flat[:count])


def title(axes: Axes, text: str) -> None:
    axes.set_title(textwrap.fill(text, 40), fontsize="small")


def legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    columns = int(np.clip(figure.get_figwidth() // (0.9 + 0.08 * max(map(len, labels))), 1, 6))
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, fontsize="small")


def spread(values: xr.DataArray, interval: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean over replicates, and the bounds of the central `interval` per cent of them."""
    runs = values.transpose("replicate", ...).values.astype(np.float64)
    quantile = np.nanpercentile if np.isnan(runs).any() else np.percentile  # the first is far slower
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # where all are missing
        return np.nanmean(runs, axis=0), *quantile(runs, [50 - interval / 2, 50 + interval / 2], axis=0)


def band(
    axes: Axes, x: Any, values: xr.DataArray, interval: float, colour: Any, name: str, **line: Any
) -> None:
    mean, low, high = spread(values, interval)
    known = np.isfinite(mean)
    x = np.asarray(x)[known]
    axes.plot(x, mean[known], color=colour, label=name, markersize=3, **line)
    axes.fill_between(x, low[known], high[known], color=colour, alpha=0.2, linewidth=0)


def bars(axes: Axes, x: Any, values: xr.DataArray, interval: float, colour: Any, name: str) -> None:
    mean, low, high = spread(values, interval)
    crowded = mean.size > 500
    axes.vlines(x, low, high, color=colour, alpha=0.4, linewidth=1.5, rasterized=crowded)
    axes.plot(x, mean, "o", color=colour, label=name, markersize=2 if crowded else 4, rasterized=crowded)
