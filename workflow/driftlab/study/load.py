"""From a study file, or Snakemake's `config`, to a checked plan of what to run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.study.mistakes import validated
from driftlab.study.model import Study
from driftlab.study.sweep import Point, points
from driftlab.study.syntax import read_yaml

SECTIONS = ("experiments", "validation", "accuracy", "benchmarks")


@dataclass(frozen=True)
class Plan:
    study: Study  # each of its experiments is as at the first point of its sweep
    points: dict[str, list[Point]]
    file: str
    inputs: Path  # the folder that input paths start from
    text: str  # the study as YAML, with what the command line changed


def load(path: PathLike) -> Plan:
    return from_config(read_yaml(path), [path])


def from_config(
    config: Mapping[str, Any], files: Sequence[PathLike], default: PathLike | None = None
) -> Plan:
    """The plan for Snakemake's `config`, which it merged from `files` and `--config`."""
    if default and not files and "experiments" not in config:
        files, config = [default], {**read_yaml(default), **config}
    written = [read_yaml(file) for file in files]  # Snakemake's own reader lets duplicate keys pass
    file = os.path.relpath(files[0]) if files else "the configuration"
    inputs = str(config.get("inputs", "."))
    from_command_line = "inputs" in config and not any(raw.get("inputs") == inputs for raw in written)
    home = Path(file).parent
    folder = Path("." if from_command_line else home, Path(inputs).expanduser())
    try:
        return _plan(dict(config), home, folder, file)
    except InputError as error:
        raise InputError("\n  ".join([f"{file} has a mistake:", *str(error).splitlines()])) from None


def _plan(raw: dict[str, Any], home: Path, folder: Path, file: str) -> Plan:
    # A section's heading with nothing under it asks for that section's defaults.
    raw = {key: {} if value is None and key in SECTIONS else value for key, value in raw.items()}
    swept, text = {}, yaml.dump(raw, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
    if isinstance(raw.get("experiments"), dict):
        if isinstance(stray := raw["experiments"].get("scenario"), dict) and "kind" in stray:
            raise InputError(
                "experiments: the experiment has no name; indent its keys under one, as in `forest:`"
            )
        swept = {
            str(name): points(experiment, folder=folder, prefix=f"experiments.{name}")
            for name, experiment in raw["experiments"].items()
        }
        raw["experiments"] = {name: found[0].experiment for name, found in swept.items()}
        for name, first in raw["experiments"].items():
            if first.published:
                places = [point.coordinates for point in swept[name]]
                first.published.check_covered(f"experiments.{name}", places, first.speciation)
    return Plan(validated(Study, raw, folder=home), swept, file, folder, text)
