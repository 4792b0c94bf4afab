"""Every figure by its name, drawn alike from a results folder and from a tree."""

import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from driftlab.figures import layout, style
from driftlab.figures.error_bars import ErrorBars
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.study.analyses import Analyses
from driftlab.study.benchmarks.section import SUITES


class Entry(NamedTuple):
    folder: str  # of the results, in which its sources lie
    module: str  # within this package; it has `figure(name, results, bars)`


def _entries(folder: str, module: str, *names: str) -> dict[str, Entry]:
    return dict.fromkeys(names, Entry(folder, module))


FIGURES = {
    **_entries("experiments", "landscape", "landscape", "loss_habitat", "forecast_habitat"),
    **_entries("experiments", "ladder", "ladder"),
    **_entries("experiments", "diversity", "diversity"),
    **_entries("experiments", "forecast", "forecast", "forecast_differences", "forecast_zones"),
    **_entries("experiments", "forecast_map", "forecast_map"),
    **_entries("experiments", "fit", "fit", "fit_checks", "fit_coverage"),
    **_entries("experiments", "loss", "loss"),
    **_entries("experiments", "analyses", *Analyses.model_fields, "census"),
    **_entries("experiments", "genealogy", "species_ages", "lineages_through_time"),
    **_entries("validation", "validation", "verdicts", "theory_curves", "published_richness"),
    **_entries("accuracy", "accuracy", "error_bounds", "error_distribution", "edge_cases", "worst_cases"),
    **_entries(
        "benchmarks",
        "benchmarks.common",
        *(stem for suite in SUITES.values() for stem in suite.FIGURES),
        "own_benchmarks",
    ),
    **_entries("tuning", "benchmarks.tuning", "tuning_times"),
}
IN_YEARS = ("ladder", "species_ages", "lineages_through_time")  # they take `generation_years`


def plot(name: str, results: layout.Results, settings: Mapping[str, Any], **options: Any) -> Figure:
    figure = pkgutil.resolve_name(f"driftlab.figures.{FIGURES[name].module}:figure")
    plotted = figure(name, results, ErrorBars(settings["error_bars"], settings["interval"]), **options)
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
