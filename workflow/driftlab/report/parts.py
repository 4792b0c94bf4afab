"""The parts of the page: each experiment, the user's own rules and the self-checks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import xarray as xr

from driftlab.figures.error_bars import ErrorBars
from driftlab.fit import wording
from driftlab.report import PICTURES, diversity, forecast, habitat_types, plans, tables
from driftlab.report.pictures import Picture, picture
from driftlab.report.tables import Table
from driftlab.study.plans import without_references

Block = str | Table | Picture

UNFITTED = "What follows was simulated at the values that stand in the study, and not at the fitted ones."
# For each stage with verdicts: what it does, the columns to count by, and those that describe a failure.
CHECKS = {
    "validation": (
        "Simulations compared with exact theory, with each other and with published results.",
        ["check"],
        ["check", "case", "quantity", "at", "expected", "observed", "z", "limit"],
    ),
    "accuracy": (
        "The device's arithmetic compared with exact values.",
        ["check", "backend", "device"],
        ["function", "dtype", "backend", "device", "max_steps", "bound", "worst_input", "note"],
    ),
}


@dataclass
class Part:
    title: str
    blocks: list[Block] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    answers: list[Table] = field(default_factory=list)  # the few figures behind the findings
    remarks: list[str] = field(default_factory=list)  # on how to read the findings
    failed: bool = False


def experiment(
    name: str, results: Mapping[str, xr.Dataset], figures: dict[str, Picture | str], bars: ErrorBars
) -> Part:
    """From its results and figures, by their stems."""
    part = Part(name)

    def shown(*stems: str) -> list[Block]:
        return [figures.pop(stem) for stem in stems if stem in figures]

    landscape, census = shown("landscape"), figures.get("census")
    if (fit := results.get("fit")) is not None:
        estimates, coverage = wording.in_words(fit)
        part.findings.append(estimates)
        part.remarks.append(
            "Read this fit's warnings before you use it." if wording.warnings_of(fit) else coverage
        )
        part.blocks += shown("fit", "fit_checks", "fit_coverage")
        if results.keys() - {"fit"}:
            part.blocks.append(UNFITTED)
    found = results.get("forecast")
    if "forecast_habitat" not in figures or (found is not None and "folder" in found.coords):
        part.blocks += landscape  # else it is that figure's first panel
    if (chosen := results.get("plans")) is not None:
        part.findings += plans.in_words(chosen, bars)
        part.answers.append(plans.answer(chosen, bars))
        part.remarks += [bars.meaning(chosen), *plans.remarks(chosen)]
        part.blocks += shown("plans")
    if found is not None:
        found = _named_futures(found)
        # The plans have had their own sentences.
        unplanned = found if chosen is None else found.drop_sel(future=chosen["plan"].values, errors="ignore")
        part.findings += [
            *forecast.in_words(unplanned, bars),
            *forecast.exhaustion(results.get("forecast_clearing")),
        ]
        part.answers += filter(None, [forecast.answer(found, bars)])
        part.remarks += [bars.meaning(found), *forecast.remarks(found, bars)]
        part.blocks += shown(
            "forecast_habitat", "clearing", "forecast", "forecast_differences", "forecast_map"
        )
        if "type" in found.dims:
            part.findings += habitat_types.in_words(found, bars)
            part.blocks.append(habitat_types.table(found, bars))
        part.blocks.append(forecast.table(found, bars))
    if (zones := results.get("forecast_zones")) is not None:
        part.blocks += [*shown("forecast_zones"), forecast.table(_named_futures(zones), bars)]
    if (loss := results.get("loss")) is not None:
        part.findings += diversity.loss_in_words(loss, bars)
        part.remarks.append(bars.meaning(loss))
        part.blocks += [*shown("loss_habitat", "loss"), diversity.loss_table(loss, bars)]
    if (summary := results.get("summary")) is not None:
        part.blocks.append(diversity.table(summary, bars))
        if not part.findings:
            part.findings, part.remarks = diversity.in_words(summary, bars), [bars.meaning(summary)]
    if fit is None and isinstance(census, Picture) and census.finding:
        part.findings.insert(0, census.finding)
    if fit is not None and results.keys() & {"forecast", "loss"}:
        part.remarks.append(
            "Only the estimates are fitted; the rest is at the values that stand in the study."
        )
    ladder = shown("ladder")  # it is about the method
    part.blocks += [*figures.values(), *ladder]
    part.remarks = list(dict.fromkeys(part.remarks))
    return part


def _named_futures(dataset: xr.Dataset) -> xr.Dataset:
    return dataset.sel(future=without_references(dataset["future"].values.tolist()))


def own(captions: Mapping[str, str]) -> Part:
    """From the path of each output of the user's rules."""
    blocks = [_own(path, caption) for path, caption in captions.items() if Path(path).exists()]
    return Part("From the study's own rules", blocks)


def _own(path: str, caption: str) -> Block:
    file, described = Path(path), ": ".join(filter(None, [path, caption.strip()]))
    if file.suffix in PICTURES:
        return picture(file, caption, path)
    if file.suffix in (".csv", ".tsv"):
        separator = "," if file.suffix == ".csv" else "\t"
        try:
            return Table(described, pd.read_csv(file, sep=separator, nrows=tables.MOST_ROWS + 1))
        except ValueError:  # it is no table after all, so it is only named
            pass
    return described


def self_check(stage: str, summary: xr.Dataset | None, figures: list[Block]) -> Part:
    title = stage.capitalize()
    if summary is None or stage == "tuning":
        return Part(title, figures)
    if stage not in CHECKS:
        devices = summary["device"].values[summary["status"].values == "timed"].tolist()
        findings = [f"{count:,} timings on {device}." for device, count in Counter(devices).items()]
        return Part(title, [*tables.benchmarks(summary), *figures], findings)
    purpose, by, details = CHECKS[stage]
    counts = Counter(summary["verdict"].values.tolist())
    finding = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in tables.VERDICTS if counts[verdict])
    if counts["not run"]:
        purpose += " A check that needs a GPU is not run without one."
    blocks: list[Block] = [purpose, *tables.verdicts(summary, by, details), *figures]
    return Part(title, blocks, [f"{finding or 'No checks'}."], failed=counts["fail"] > 0)
