"""The jobs that analyse one point of a sweep."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from driftlab.analysis.census import Census
from driftlab.analysis.site import Site
from driftlab.analysis.suite import analyse, prepared
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario import scenario_file
from driftlab.simulation.community import communities
from driftlab.study.analyses import SETTINGS, Analysis, Observed

KIND = "statistics"


def _site(scenario: PathLike) -> Site:
    stored = scenario_file.read(scenario)
    return Site(*stored.sample.cells(), stored.landscape, stored.grid)


def _sections(settings: Mapping[str, Any]) -> tuple[dict[str, Analysis], Observed | None]:
    analyses = {name: SETTINGS[name](**given) for name, given in settings["analyses"].items()}
    return analyses, settings["observed"] and Observed(**settings["observed"])


def check(scenarios: Sequence[PathLike], settings: Sequence[Mapping[str, Any]]) -> None:
    """Read the users' files against each point's scenario, so that a mistake shows before any simulation."""
    for scenario, given in zip(scenarios, settings, strict=True):
        site, (analyses, observed) = _site(scenario), _sections(given)
        prepared(site, analyses)
        if observed:
            Census(observed, site)


def write(
    scenario: PathLike,
    community: PathLike,
    files: Sequence[PathLike],
    settings: Mapping[str, Any],
    path: PathLike,
) -> None:
    """One file holds all analyses, with the analysis' name and a dot before each name."""
    site = _site(scenario)
    found = analyse(site, communities(community), *_sections(settings), settings["seed"])
    parts = [
        dataset.rename({each: f"{name}.{each}" for each in dataset.variables})
        for name, dataset in found.items()
    ]
    attributes = artefacts.provenance(KIND, settings, inputs=[community, *files], seed=settings["seed"])
    grid = json.dumps(site.grid and dataclasses.asdict(site.grid))
    artefacts.write(xr.merge(parts), path, {**attributes, "grid": grid})


def part(statistics: xr.Dataset, name: str) -> xr.Dataset:
    """One analysis of such a file."""
    own = {
        each: str(each).split(".", 1)[1] for each in statistics.variables if str(each).startswith(f"{name}.")
    }
    return statistics[list(own)].rename(own).drop_attrs(deep=False).load()
