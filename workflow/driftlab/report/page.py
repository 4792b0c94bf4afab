"""One self-contained page, from whatever results are stored."""

import base64
import contextlib
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import xarray as xr
import yaml
from PIL import Image

from driftlab.figures.captions import caption
from driftlab.fit import wording
from driftlab.forecast import specks
from driftlab.report import PICTURES, forecast, tables
from driftlab.report.tables import Table
from driftlab.runtime import artefacts, locations
from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike, atomic
from driftlab.runtime.terminal import say
from driftlab.simulation.replicates import drawn_keys

PIXELS_PER_INCH = 90  # all figures are shown at this scale, whatever their dpi, if the page is wide enough
DRAWN_KEYS = "Each replicate takes {} from one draw of a posterior, and shares any doubt about that fit."
OUTDATED = "The study or its input files have changed, so until it is run again these are out of date"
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


@dataclass(frozen=True)
class Contents:
    title: str
    question: str
    results: str  # the folder
    experiments: list[str]
    tables: list[str]  # the results that it shows if they are stored
    figures: list[str]  # likewise, by name within the figures' folder
    own: dict[str, str]  # captions, by the path of each output of the user's rules
    outdated: list[str]  # those results that the study, as it is now, would not give
    study: Mapping[str, Any]


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    source: str
    width: int | None  # in CSS pixels


@dataclass
class Part:
    title: str
    blocks: list[str | Table | Picture]
    findings: list[str] = field(default_factory=list)  # they open the page
    failed: bool = False
    warnings: list[str] = field(default_factory=list)  # they follow its findings


def write(path: PathLike, **given: Any) -> None:
    contents = Contents(**given)
    files = {name: Path(contents.results, name) for name in contents.tables}
    stored = {name: artefacts.read(file) for name, file in files.items() if file.exists()}
    origins = tables.provenance({name: each.attrs for name, each in stored.items()}, contents.results)
    parts = [
        *(_experiment(contents, name, stored) for name in contents.experiments),
        Part("From the study's own rules", [block for own in contents.own.items() for block in _own(*own)]),
        *(
            _checks(contents, stage, stored[file])
            for stage in CHECKS
            if (file := f"{stage}/summary.nc") in stored
        ),
        _benchmarks(contents, stored.get("benchmarks/summary.nc")),
        Part("Tuning", [*_figures(contents, "tuning")]),
    ]
    template = jinja2.Template(
        locations.REPORT_TEMPLATE.read_text("utf-8"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    if contents.outdated:
        log.warning("%s: %s", OUTDATED, ", ".join(contents.outdated))
    page = template.render(
        contents=contents,
        parts=[part for part in parts if part.blocks],
        origins=origins,
        outdated=OUTDATED,
        study=yaml.dump(
            dict(contents.study), sort_keys=False, allow_unicode=True, default_flow_style=None, width=100
        ),
    )
    with atomic(path) as temporary:
        temporary.write_text(page, "utf-8")
    say(f"report: {os.path.abspath(path)}")


def _experiment(contents: Contents, name: str, stored: dict[str, xr.Dataset]) -> Part:
    folder = f"experiments/{name}"
    figures = {Path(each.name).stem: each for each in _figures(contents, folder)}

    def shown(*stems: str) -> list[Picture]:
        return [figures.pop(stem) for stem in stems if stem in figures]

    part = Part(f"Experiment {name}", [*shown("landscape")])
    if (fit := stored.get(f"{folder}/fit.nc")) is not None:
        part.findings += wording.in_words(fit)
        part.warnings += wording.warnings_of(fit)
        part.blocks += shown("fit", "fit_checks", "fit_coverage")
    if (found := stored.get(f"{folder}/forecast.nc")) is not None:
        part.findings += forecast.in_words(found)
        part.warnings += filter(None, [specks.warning(found), found.attrs.get("comment")])
        part.blocks += [*shown("forecast", "forecast_differences", "forecast_map"), forecast.table(found)]
    if (zones := stored.get(f"{folder}/forecast_zones.nc")) is not None:
        part.blocks += [*shown("forecast_zones"), forecast.table(zones)]
    if (loss := stored.get(f"{folder}/loss.nc")) is not None:
        part.findings += tables.loss_in_words(loss)
        part.warnings += [tables.NET_LOSS, *[loss.attrs["comment"]] * int(loss.attrs.get("sampled", 1))]
        part.blocks += [*shown("loss_habitat"), tables.loss(loss), *shown("loss")]
    if (summary := stored.get(f"{folder}/summary.nc")) is not None:
        part.blocks.append(tables.diversity(summary))
        if drawn := drawn_keys(summary):
            part.warnings.append(DRAWN_KEYS.format(" and ".join(drawn)))
        if not part.findings:
            means = summary["richness"].mean("replicate")
            ends = dict.fromkeys(tables.text(float(end)) for end in (means.min(), means.max()))
            part.findings = [f"The sample has {' to '.join(ends)} species on average."]
        part.warnings += filter(None, [summary.attrs.get("approximation")])
    part.blocks += figures.values()
    return part


def _checks(contents: Contents, stage: str, summary: xr.Dataset) -> Part:
    purpose, by, details = CHECKS[stage]
    counts = Counter(summary["verdict"].values.tolist())
    finding = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in tables.VERDICTS if counts[verdict])
    blocks: list[Table | Picture] = [*tables.verdicts(summary, by, details), *_figures(contents, stage)]
    purpose += " A check that needs a GPU is not run without one." * bool(counts["not run"])
    return Part(stage.capitalize(), [purpose, *blocks], [f"{finding or 'No checks'}."], counts["fail"] > 0)


def _benchmarks(contents: Contents, summary: xr.Dataset | None) -> Part:
    if summary is None:
        return Part("Benchmarks", [])
    devices = summary["device"].values[summary["status"].values == "timed"].tolist()
    findings = [f"{count:,} timings on {device}." for device, count in Counter(devices).items()]
    return Part("Benchmarks", [*tables.benchmarks(summary), *_figures(contents, "benchmarks")], findings)


def _figures(contents: Contents, folder: str) -> list[Picture]:
    return [
        _picture(file, caption(Path(name).name), f"figures/{name}.png")
        for name in contents.figures
        if name.startswith(f"{folder}/")
        and (file := Path(contents.results, "figures", f"{name}.png")).exists()
    ]


def _picture(file: Path, caption: str, name: str) -> Picture:
    data = base64.b64encode(file.read_bytes()).decode()
    return Picture(name, caption.strip(), f"data:{PICTURES[file.suffix]};base64,{data}", _width(file))


def _width(file: Path) -> int | None:
    # An SVG file, or a picture that states no dpi, keeps its own size.
    with contextlib.suppress(OSError, KeyError, ZeroDivisionError), Image.open(file) as image:
        return round(image.width / image.info["dpi"][0] * PIXELS_PER_INCH)
    return None


def _own(path: str, caption: str) -> list[str | Table | Picture]:
    file, described = Path(path), ": ".join(filter(None, [path, caption.strip()]))
    if not file.exists():
        return []
    if file.suffix in PICTURES:
        return [_picture(file, caption, path)]
    if file.suffix in (".csv", ".tsv"):
        separator = "," if file.suffix == ".csv" else "\t"
        try:
            return [Table(described, pd.read_csv(file, sep=separator, nrows=tables.MOST_ROWS + 1))]
        except ValueError:  # it is no table after all, so it is only named
            pass
    return [described]
