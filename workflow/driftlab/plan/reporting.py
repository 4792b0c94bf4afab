"""The steps that close a run: the report, and the failure of a run whose verdicts fail."""

import os
from collections.abc import Mapping, Sequence

from driftlab.plan.ledger import FOLDER
from driftlab.plan.status import Status
from driftlab.plan.step import Reads, Scratch, Step, Writes
from driftlab.runtime import terminal
from driftlab.study.scenario import input_files
from driftlab.study.sweep import Point

PAGE = "report.html"
JUDGED = ("validation", "accuracy")
TABLED = (  # the rules whose netCDF files the page reads
    "fit_model",
    "summarise_experiment",
    "summarise_loss",
    "summarise_forecast",
    "summarise_forecast_zones",
    "summarise_plans",
    "summarise_clearing",
    "judge_validation",
    "summarise_accuracy",
    "summarise_times",
)


def report(status: Status, own: Mapping[str, str], own_logs: Sequence[str]) -> Step:
    """It shows whatever is stored, with the notes of every step, and says which results are outdated.

    `own` has the caption of each output of the user's rules, and `own_logs` their logs.
    """
    plan, study = status.plan, status.plan.loaded.study
    shown = [step for step in plan.steps.values() if step.rule in TABLED]
    tables = [str(result) for step in shown for result in step.outputs if result.endswith(".nc")]
    pictures = [str(step.outputs[0]) for step in plan.figures()]

    def stays_outdated(result: str) -> bool:
        step = plan.maker[result]
        known = "version" in status.ledger.record(step.name) and os.path.exists(status.ledger.path(result))
        return known and step not in status.wanted and status.is_outdated(step)

    contents = {
        "title": study.title,
        "question": study.question,
        "bars": (study.figures.error_bars, study.figures.interval),
        "tables": tables,
        "figures": [each.removeprefix("figures/").removesuffix(".png") for each in pictures],
        "own": dict(own),
        "own_logs": list(own_logs),
        "warnings": list(dict.fromkeys(terminal.WARNED)),
        "outdated": list(filter(stays_outdated, [*tables, *pictures])),
        "study": plan.loaded.written,
    }
    # These keys decide how a study is run, and its results do not depend on them.
    how = ("backend", "memory_gb", "cluster")
    settings = contents | {
        "study": repr({key: value for key, value in plan.loaded.written.items() if key not in how})
    }
    steps = {name: step.experiment for name, step in plan.steps.items() if step.rule != "require_pass"}
    records = [f"{FOLDER}/{name}.json" for name in steps]
    own_files = [os.path.relpath(path, plan.results) for path in own]
    given = {
        "results": plan.results,
        "experiments": {name: [each.experiment for each in at] for name, at in plan.loaded.points.items()},
        "maps": {name: _maps(name, each) for name, each in plan.loaded.points.items()},
        "steps": steps,
    }
    watches = [*tables, *pictures, *own_files, *records]
    return Step("write_report", {}, {"path": Writes(PAGE)}, settings, watches=watches, given=given | contents)


def _maps(name: str, points: Sequence[Point]) -> list[str]:
    """The scenario files of the points whose cells may differ."""
    files = {}
    for point in points:
        if (scenario := point.experiment.scenario).kind == "map":
            cells = repr((input_files(scenario.habitat), scenario.grid))
            files[cells] = f"experiments/{name}{point.subfolder}/scenario.nc"
    return list(files.values())


def verdict(stage: str) -> Step:
    files = {"verdicts": Reads(f"{stage}/summary.csv"), "page": Scratch(PAGE)}
    return Step(
        "require_pass", {"stage": stage}, {"stage": stage, **files, "flag": Writes(f"{stage}/.passed")}
    )
