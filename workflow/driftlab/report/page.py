"""One self-contained page, from whatever results are stored."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import xarray as xr
import yaml

from driftlab.figures.error_bars import ErrorBars
from driftlab.maps.grid import Grid
from driftlab.report import assumed, methods, notes, parts, pictures, references, tables
from driftlab.runtime import artefacts, locations
from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike, atomic, without_home
from driftlab.runtime.terminal import say
from driftlab.study.experiment import Experiment

OUTDATED = "The study, its inputs or driftlab have changed, so until it is run again these are out of date"
NO_METHODS = "The stored results are not those of the study as it now stands. Run it again for their methods."
SELF_CHECKS = ("validation", "accuracy", "benchmarks", "tuning")


@dataclass(frozen=True)
class Contents:
    title: str
    question: str
    results: str  # the folder
    experiments: dict[str, list[Experiment]]  # with each point of its sweep
    maps: dict[str, list[str]]  # by experiment, a scenario file for each grid that it may have
    bars: tuple[str, float]
    tables: list[str]  # the results that it shows if they are stored
    figures: list[str]  # likewise, by name within the figures' folder
    own: dict[str, str]  # captions, by the path of each output of the user's rules
    steps: dict[str, str]  # by the name of each, its experiment if it has one
    own_logs: list[str]
    warnings: list[str]  # from reading the study
    outdated: list[str]  # those results that the study, as it is now, would not give
    study: Mapping[str, Any]


def write(path: PathLike, **given: Any) -> None:
    contents = Contents(**given)
    if contents.outdated:
        log.warning("%s: %s", OUTDATED, ", ".join(contents.outdated))
    template = jinja2.Template(
        locations.REPORT_TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    study = yaml.dump(
        dict(contents.study), sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
    )
    page = template.render(contents=contents, outdated=OUTDATED, study=study, **_sections(contents))
    with atomic(path) as temporary:
        temporary.write_text(without_home(page), "utf-8")
    say(f"report: {os.path.abspath(path)}")


def _sections(contents: Contents) -> dict[str, Any]:
    files = {name: Path(contents.results, name) for name in contents.tables}
    stored = {name: _without_maps(file) for name, file in files.items() if file.exists()}
    by_experiment = {
        name: {
            Path(file).stem: each for file, each in stored.items() if file.startswith(f"experiments/{name}/")
        }
        for name in contents.experiments
    }
    bars = ErrorBars(*contents.bars)

    def figures(folder: str) -> dict[str, Any]:
        return pictures.figures(contents.results, contents.figures, folder)

    results = [
        parts.experiment(name, each, figures(f"experiments/{name}"), bars)
        for name, each in by_experiment.items()
    ]
    checks = [
        parts.self_check(stage, stored.get(f"{stage}/summary.nc"), [*figures(stage).values()])
        for stage in SELF_CHECKS
    ]
    paragraphs = {
        name: NO_METHODS
        if any(file.startswith(f"experiments/{name}/") for file in contents.outdated)
        else methods.paragraph(contents.experiments[name], each, bars, _grids(contents, name))
        for name, each in by_experiment.items()
        if each
    }
    return {
        "results": [part for part in [*results, parts.own(contents.own)] if part.blocks],
        "warnings": _warnings(
            contents, by_experiment, [each for name, each in stored.items() if name.startswith(SELF_CHECKS)]
        ),
        "read": notes.merged(notes.of_steps(contents.results, contents.steps, "read"), []),
        "assumed": {
            name: lines for name in paragraphs if (lines := assumed.listed(contents.experiments[name]))
        },
        "methods": paragraphs,
        "references": references.cited_in(" ".join(paragraphs.values())),
        "origins": tables.provenance({name: each.attrs for name, each in stored.items()}, contents.results),
        "checks": [part for part in checks if part.blocks],
    }


def _without_maps(file: Path) -> xr.Dataset:
    """Maps may be large, and only the figures show them."""
    with artefacts.open_lazily(file) as dataset:
        return dataset.drop_dims(["y", "x"], errors="ignore").load()


def _grids(contents: Contents, name: str) -> list[Grid]:
    grids = []
    for file in (Path(contents.results, each) for each in contents.maps[name]):
        if not file.exists():  # results may have been copied without it
            return []
        with artefacts.open_lazily(file) as scenario:
            grids.append(Grid.of(scenario))
    return grids


def _warnings(
    contents: Contents, results: Mapping[str, Mapping[str, xr.Dataset]], checks: list[xr.Dataset]
) -> dict[str, list[str]]:
    names = list(contents.experiments)
    found = [
        *(note for name, each in results.items() for note in notes.of_results(name, each)),
        *(("", text) for text in contents.warnings),
        *(("", text) for each in checks for text in artefacts.warnings_in(each.attrs)),
        *notes.of_steps(contents.results, contents.steps, "warnings"),
        *notes.of_rules(contents.own_logs),
    ]
    return notes.merged(found, names)
