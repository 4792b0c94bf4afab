"""From a study file, or Snakemake's `config`, to the checked study."""

import contextlib
import functools
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.study.base import expanded, unquoted
from driftlab.study.fit import check_source, states_richness
from driftlab.study.mistakes import validated
from driftlab.study.model import Study
from driftlab.study.sweep import Point, points
from driftlab.study.syntax import read_yaml

SECTIONS = ("experiments", "validation", "accuracy", "benchmarks")


@dataclass(frozen=True)
class StudyFile:
    study: Study  # each of its experiments is as at the first point of its sweep
    points: dict[str, list[Point]]
    file: str = "the study"
    inputs: Path = Path()  # the folder that input paths start from
    written: Mapping[str, Any] = field(default_factory=dict)  # with what the command line changed


def load(*files: PathLike, changes: Mapping[str, Any] = {}) -> StudyFile:
    """The study in these files, each of which amends those before it, and then the `changes`."""
    raw = functools.reduce(_merged, [*map(read_yaml, files), changes], dict[str, Any]())
    file = os.path.relpath(files[0]) if files else "the configuration"
    home = Path(file).parent
    try:
        folder = Path("." if "inputs" in changes else home, expanded(str(raw.get("inputs", "."))))
        return _checked(raw, home, folder, file)
    except InputError as error:
        raise InputError("\n  ".join([f"{file} has a mistake:", *str(error).splitlines()])) from None


def _merged(earlier: Any, later: Any) -> Any:
    if not isinstance(earlier, Mapping) or not isinstance(later, Mapping):
        return later
    return {**earlier, **{key: _merged(earlier.get(key), value) for key, value in later.items()}}


def _checked(raw: dict[str, Any], home: Path, folder: Path, file: str) -> StudyFile:
    # A section's heading with nothing under it asks for that section's defaults.
    raw = {key: {} if value is None and key in SECTIONS else value for key, value in raw.items()}
    swept, written = {}, dict(raw)
    if isinstance(raw.get("experiments"), dict):
        if isinstance(stray := raw["experiments"].get("scenario"), dict) and "kind" in stray:
            raise InputError(
                "experiments: the experiment has no name; indent its keys under one, as in `forest:`"
            )
        _check_folders([str(name) for name in raw["experiments"]])
        swept = {
            str(name): points(
                _with_speciation(experiment, raw["experiments"]), folder=folder, prefix=f"experiments.{name}"
            )
            for name, experiment in raw["experiments"].items()
        }
        raw["experiments"] = {name: found[0].experiment for name, found in swept.items()}
        for name, first in raw["experiments"].items():
            check_posterior(f"experiments.{name}.posterior", swept[name], raw["experiments"])
            if first.published:
                places = [point.coordinates for point in swept[name]]
                first.published.check_covered(f"experiments.{name}", places, first.speciation)
    return StudyFile(validated(Study, raw, folder=home), swept, file, folder, written)


def _check_folders(names: list[str]) -> None:
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(name.casefold(), name)) != name and sys.platform == "darwin":
            raise InputError(f"experiments: `{other}` and `{name}` would share a folder on macOS; rename one")


def _with_speciation(experiment: Any, experiments: Mapping[str, Any]) -> Any:
    """An experiment need not state a speciation probability that the fit named in `posterior` gives."""
    with contextlib.suppress(KeyError, TypeError, ValueError):  # any mistake here is reported in its place
        low, high = map(unquoted, experiments[experiment["posterior"]]["fit"]["parameters"]["speciation"][:2])
        if not states_richness(experiment):
            return {"speciation": (low * high) ** 0.5, **experiment}
    return experiment


def check_posterior(where: str, found: list[Point], experiments: Mapping[str, Any]) -> None:
    try:
        for point in found:
            check_source(point, experiments)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
