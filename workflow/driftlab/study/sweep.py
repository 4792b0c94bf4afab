"""Expanding an experiment's `sweep` into points."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from driftlab.runtime.errors import InputError
from driftlab.study.base import listed
from driftlab.study.experiment import Experiment
from driftlab.study.fit import with_drawn_speciation
from driftlab.study.inheritance import following
from driftlab.study.mistakes import validated

MOST_POINTS = 10_000
DIMENSIONS = (
    "replicates",
    "loss",
    "forecast",
    "forecast.futures",
    "forecast.plans",
    "forecast.zones",
    "forecast.community",
)
TIMES = ("loss.after", "forecast.after", "forecast.years", "forecast.start_year")
RENAMED = {"richness": "target_richness"}  # swept keys whose names are those of results
Coordinate = float | int | str


@dataclass(frozen=True)
class Point:
    """One combination of swept values."""

    experiment: Experiment
    coordinates: dict[str, Coordinate]

    @cached_property
    def subfolder(self) -> str:
        return subfolder(self.coordinates)


def subfolder(coordinates: Mapping[str, Coordinate]) -> str:
    """A point's folder is named by the swept values alone, so that other values can come and go."""
    if not coordinates:
        return ""
    return "/sweep/" + hashlib.sha256(json.dumps(coordinates, sort_keys=True).encode()).hexdigest()[:12]


def points(raw: Any, *, folder: Path | None = None, prefix: str = "") -> list[Point]:
    """The points of an experiment as the user wrote it, with the last swept key varying fastest."""
    raw = with_drawn_speciation(raw)
    sweep = raw.get("sweep") if isinstance(raw, dict) else None
    if not sweep or not isinstance(sweep, dict):
        return [Point(validated(Experiment, raw, folder=folder, prefix=prefix), {})]
    where = f"{prefix}.sweep".lstrip(".")
    axes = {str(key): listed(values) for key, values in sweep.items()}
    _check(axes, where)
    if raw.get("fit") or any(key.split(".")[0] == "fit" for key in axes):
        raise InputError(f"{where}: an experiment with a `fit` has no sweep; make an experiment of each case")
    raw = {**raw, "sweep": {}}
    if "speciation" in axes:  # it is a dimension already, and its values share a job
        raw["speciation"] = axes.pop("speciation")
    found = []
    for values in itertools.product(*axes.values()):
        settings = raw
        for key, value in zip(axes, values, strict=True):
            settings = _with(settings, key.split("."), value, f"{where}: {key}")
        try:
            experiment = validated(Experiment, settings, folder=folder, prefix=prefix)
        except InputError as error:
            point = ", ".join(f"{key} = {value!r:.60}" for key, value in zip(axes, values, strict=True))
            raise InputError(f"{error}\n(at the sweep's point {point})") from None
        experiment = following(experiment, raw.get("scenario"), axes)
        coordinates = {
            RENAMED.get(key, key): _coordinate(experiment, key, value, axis)
            for (key, axis), value in zip(axes.items(), values, strict=True)
        }
        found.append(Point(experiment, coordinates))
    if len({point.subfolder for point in found}) < len(found):
        raise InputError(f"{where}: a key has a duplicate value; give each once")
    if len({tuple(point.experiment.forecast.after) for point in found if point.experiment.forecast}) > 1:
        raise InputError(
            f"{where}: with `years`, each `generation_years` has other times; use `after`, or make an "
            "experiment of each"
        )
    return found


def _check(axes: dict[str, list[Any]], where: str) -> None:
    for key, values in axes.items():
        if not values:
            raise InputError(f"{where}: {key} has no values; list at least one")
        if key in DIMENSIONS or key.startswith(("speciation.", "sweep", "forecast.baseline", *TIMES)):
            raise InputError(f"{where}: {key} sets a dimension of the results; give it outside `sweep`")
    if (count := math.prod(map(len, axes.values()))) > MOST_POINTS:
        raise InputError(f"{where}: {count:,} points are more than the limit of {MOST_POINTS:,}; use fewer")


def _with(settings: Any, path: list[str], value: Any, where: str) -> Any:
    """A copy of `settings` with `value` at `path`."""
    if not path:
        return value
    key, *rest = path
    if isinstance(settings, list):
        if not key.isdecimal() or int(key) >= len(settings):
            raise InputError(f"{where}: `{key}` is no position in a list of {len(settings)}; count from 0")
        return [
            _with(item, rest, value, where) if at == int(key) else item for at, item in enumerate(settings)
        ]
    if not isinstance(settings, dict):
        settings = {} if settings is None else {"file": settings}
    return {**settings, key: _with(settings.get(key), rest, value, where)}


def _part(value: Any, name: str) -> Any:
    if isinstance(value, list):
        return value[int(name)]
    return value[name] if isinstance(value, dict) else getattr(value, name)


def _coordinate(experiment: Experiment, key: str, written: Any, axis: list[Any]) -> Coordinate:
    """Numbers as the model reads them, and anything else as the user wrote it."""
    value: Any = experiment
    for part in key.split("."):
        value = _part(value, part)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(written, str | Path):
        return str(written)
    try:
        return json.dumps(written, sort_keys=True, ensure_ascii=False)
    except TypeError:  # arrays, through `driftlab.simulate`, go by their position
        return next(at for at, other in enumerate(axis) if other is written)
