"""The settings of a result, which are its speciation values and swept keys, and their names for a reader."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from driftlab.study.names import capital, listing, name_of, number

Series = tuple[str, xr.Dataset]

MOST_SHOWN = 12  # panels in a figure, and series in a panel
CELL_SIZES = ("scenario.cell_size", "scenario.grid.cell_size")
UNITS = {"cell_size": "m", "buffer": "m"}


def keys_of(dataset: xr.Dataset) -> list[str]:
    return ["speciation", *json.loads(dataset.attrs["swept"])]


def varied(dataset: xr.Dataset) -> list[str]:
    return [key for key in keys_of(dataset) if dataset.sizes.get(key, 1) > 1]


def count(dataset: xr.Dataset) -> int:
    return math.prod(dataset.sizes[key] for key in varied(dataset))


def points(dataset: xr.Dataset) -> list[tuple[dict[str, Any], str]]:
    """The swept values of each point, and what the names of its own results start with."""
    swept = keys_of(dataset)[1:]
    if not swept:
        return [({}, "")]
    places = itertools.product(*(dataset[key].values.tolist() for key in swept))
    folders = dataset["folder"].transpose(*swept).values.ravel()
    return [
        (dict(zip(swept, place, strict=True)), f"{folder}/")
        for place, folder in zip(places, folders, strict=True)
    ]


def split(dataset: xr.Dataset, keys: Sequence[str] | None = None, most: int = MOST_SHOWN) -> list[Series]:
    """The dataset at each combination of these keys, or at evenly spaced ones where there are too many.

    Each is named by the keys that vary.
    """
    keys = keys_of(dataset) if keys is None else keys
    places = list(itertools.product(*(range(dataset.sizes[key]) for key in keys)))
    shown = np.unique(np.linspace(0, len(places) - 1, most).round().astype(int))
    chosen = [dict(zip(keys, places[at], strict=True)) for at in shown]
    return [(label(dataset, place), dataset.isel(place)) for place in chosen]


def omitted(dataset: xr.Dataset, shown: int) -> str:
    return f"Shown are {shown} of {count(dataset):,} settings." if shown < count(dataset) else ""


def label(dataset: xr.Dataset, place: dict[str, int]) -> str:
    """Of the setting at these positions."""
    words = []
    for key in (key for key in place if dataset.sizes[key] > 1):
        value = texts(dataset, key)[place[key]]
        plain = not isinstance(
            _parsed(str(dataset[key].values[place[key]])), dict
        )  # a mapping names its keys
        words.append(f"{name_of(key, brief=True)} = {value}" if plain else value)
    return ", ".join(words)


def extremes(dataset: xr.Dataset, means: xr.DataArray) -> list[tuple[str, dict[str, int]]]:
    """The label and the positions of the settings with the least and the largest mean, each once."""
    places = [
        dict(zip(map(str, means.dims), map(int, np.unravel_index(at, means.shape)), strict=True))
        for at in dict.fromkeys([means.values.argmin(), means.values.argmax()])
    ]
    return [(label(dataset, place), place) for place in places]


def heading(dataset: xr.Dataset, key: str) -> str:
    """For an axis that has the key's `values`."""
    unit = _unit(dataset, key)[0]
    return capital(name_of(key)) + (f" ({unit})" if unit else "")


def values(dataset: xr.Dataset, key: str) -> np.ndarray:
    """Of a key that takes numbers, with distances in metres where those are known."""
    return dataset[key].values * _unit(dataset, key)[1]


def texts(dataset: xr.Dataset, key: str) -> list[str]:
    """Each of a key's values, with its unit."""
    if dataset[key].dtype.kind in "iuf":
        unit = _unit(dataset, key)[0]
        return [f"{number(each)} {unit}".strip() for each in values(dataset, key).tolist()]
    return _told_apart(dataset[key].values.tolist())


def cell_size(dataset: xr.Dataset) -> float | None:
    """In metres, if the study states one for all of this dataset."""
    return next(filter(None, (_stated(dataset, key) for key in CELL_SIZES)), None)


def _stated(dataset: xr.Dataset, key: str) -> Any:
    """None if it has no one value."""
    if key in dataset.coords:
        return dataset[key].item() if dataset[key].size == 1 else None
    found = json.loads(dataset.attrs.get("settings", "{}"))
    for part in key.split("."):
        found = dict(enumerate(found)).get(int(part)) if isinstance(found, list) else (found or {}).get(part)
    return found


def _unit(dataset: xr.Dataset, key: str) -> tuple[str, float]:
    """The unit in which a key is shown, and how many of them are in one of the study's."""
    section, _, last = key.rpartition(".")
    if last not in ("sigma", "shape") or not (units := _stated(dataset, f"{section}.units")):
        return UNITS.get(last, ""), 1
    size = cell_size(dataset) if units == "cells" else None
    unit, factor = ("m", size) if size else (units, 1)
    return (unit, factor) if last == "sigma" else (f"{unit}²", factor**2)


def _told_apart(written: list[str]) -> list[str]:
    """A file goes by its name, and a mapping by the values in which it differs from the others."""
    parts = [dict(_leaves(_parsed(each))) for each in written]
    for shorten in _stem, str:
        found = [
            ", ".join(
                _leaf(key, value, shorten)
                for key, value in part.items()
                if len(parts) == 1 or any(other.get(key) != value for other in parts)
            )
            or "as stated"
            for part in parts
        ]
        if len(set(found)) == len(found):
            return found
    return written


def _parsed(text: str) -> Any:
    """Mappings and lists are stored as JSON, and paths as they are."""
    with contextlib.suppress(ValueError):
        if isinstance(value := json.loads(text), dict | list):
            return value
    return text


def _stem(text: str) -> str:
    found = re.fullmatch(r"(?:.*/)?([^/]+)\.[a-z][a-z0-9]{1,6}", text, re.IGNORECASE)
    return found[1] if found else text


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        yield key, value
        return
    for name, part in value.items():
        yield from _leaves(part, f"{key}.{name}".lstrip("."))


def _leaf(key: str, value: Any, shorten: Callable[[str], str]) -> str:
    items = value if isinstance(value, list) else [value]
    text = listing(
        [number(each) if type(each) in (int, float) else shorten(str(each)) for each in items] or ["none"]
    )
    return f"{name_of(key, brief=True)} = {text}" if key and not key.endswith(("file", "kind")) else text
