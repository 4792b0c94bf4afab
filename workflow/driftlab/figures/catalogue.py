"""Every figure by its name, drawn alike from a results folder and from a tree."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from driftlab.figures import (
    accuracy,
    analyses,
    clearing,
    diversity,
    fit,
    forecast,
    forecast_map,
    genealogy,
    ladder,
    landscape,
    layout,
    loss,
    plans,
    style,
    validation,
)
from driftlab.figures.benchmarks import suites
from driftlab.figures.error_bars import ErrorBars
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.study.analyses import Analyses
from driftlab.study.benchmarks.section import SUITES


class Entry(NamedTuple):
    folder: str  # of the results, in which its sources lie
    draw: Callable[..., Figure]  # from its name, the results and the meaning of error bars


def _entries(folder: str, draw: Callable[..., Figure], *names: str) -> dict[str, Entry]:
    return dict.fromkeys(names, Entry(folder, draw))


TIMES = [name for suite in SUITES.values() for name in suite.FIGURES]
FIGURES = {
    **_entries("experiments", landscape.figure, "landscape", "loss_habitat", "forecast_habitat"),
    **_entries("experiments", ladder.figure, "ladder"),
    **_entries("experiments", diversity.figure, "diversity"),
    **_entries("experiments", forecast.figure, "forecast", "forecast_differences", "forecast_zones"),
    **_entries("experiments", forecast_map.figure, "forecast_map"),
    **_entries("experiments", clearing.figure, "clearing"),
    **_entries("experiments", plans.figure, "plans"),
    **_entries("experiments", fit.figure, "fit", "fit_checks", "fit_coverage"),
    **_entries("experiments", loss.figure, "loss"),
    **_entries("experiments", analyses.figure, *Analyses.model_fields, "census"),
    **_entries("experiments", genealogy.figure, "species_ages", "lineages_through_time"),
    **_entries("validation", validation.figure, "verdicts", "theory_curves", "published_richness"),
    **_entries(
        "accuracy", accuracy.figure, "error_bounds", "error_distribution", "edge_cases", "worst_cases"
    ),
    **_entries("benchmarks", suites.figure, *TIMES, "own_benchmarks"),
    **_entries("tuning", suites.tuning_times, "tuning_times"),
}
IN_YEARS = ("ladder", "species_ages", "lineages_through_time")  # they take `generation_years`


def plot(name: str, results: layout.Results, settings: Mapping[str, Any], **options: Any) -> Figure:
    bars = ErrorBars(settings["error_bars"], settings["interval"])
    plotted = FIGURES[name].draw(name, results, bars, **options)
    layout.finish(plotted)
    return plotted


def write(
    name: str,
    folder: PathLike,
    sources: Any,
    paths: Sequence[PathLike],
    settings: Mapping[str, Any],
    **options: Any,
) -> None:
    """Of the `sources` in the folder, only those that the figure shows are read."""
    style.use(settings)
    style.save(plot(name, lambda node: artefacts.read(f"{folder}/{node}.nc"), settings, **options), paths)
