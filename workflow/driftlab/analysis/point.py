"""The steps that analyse one point of a sweep."""

import dataclasses
import json

import xarray as xr

from driftlab.analysis.overlay import Overlay
from driftlab.analysis.site import Site
from driftlab.analysis.suite import analyse, prepared
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario import scenario_file
from driftlab.simulation.community import communities
from driftlab.study.analyses import Survey
from driftlab.study.fit import DRAWN, MISFIT

KIND = "statistics"


def _site(scenario: PathLike) -> Site:
    stored = scenario_file.read(scenario)
    return Site(*stored.sample.cells(), stored.landscape, stored.grid, stored.cell_size)


def check(scenario: PathLike, survey: Survey) -> None:
    """Read the users' files against a point's scenario, so that a mistake shows before any simulation."""
    site = _site(scenario)
    prepared(site, survey.analyses)
    if survey.observed:
        Overlay(survey.observed, site)


def write(community: PathLike, scenario: PathLike, survey: Survey, path: PathLike) -> None:
    """One file holds all analyses, with the analysis' name and a dot before each name."""
    site = _site(scenario)
    found = analyse(site, communities(community), survey.analyses, survey.observed, survey.seed)
    with artefacts.open_lazily(community) as stored:  # what a posterior has marked its replicates with
        marks = {x: stored.variables[x].load() for x in stored.coords if str(x).startswith((DRAWN, MISFIT))}
    for dataset in found.values():
        dataset.coords.update({key: x for key, x in marks.items() if set(x.dims) <= set(dataset.dims)})
    parts = [
        dataset.rename({each: f"{name}.{each}" for each in dataset.variables})
        for name, dataset in found.items()
    ]
    inputs = [community, *survey.files()]
    attributes = artefacts.provenance(KIND, survey.settings(), inputs=inputs, seed=survey.seed)
    attributes |= artefacts.approximation_in([artefacts.attributes_of(community)])
    grid = json.dumps(site.grid and dataclasses.asdict(site.grid))
    artefacts.write(xr.merge(parts), path, {**attributes, "grid": grid})


def part(statistics: xr.Dataset, name: str) -> xr.Dataset:
    """One analysis of such a file."""
    own = {
        each: str(each).split(".", 1)[1] for each in statistics.variables if str(each).startswith(f"{name}.")
    }
    return statistics[list(own)].rename(own).drop_attrs(deep=False).load()
