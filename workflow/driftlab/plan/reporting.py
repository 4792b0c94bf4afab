"""The steps that close a run: the report, and the failure of a run whose verdicts fail."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from driftlab.plan.step import Reads, Step, Via, Writes
from driftlab.plan.steps import Plan
from driftlab.runtime import terminal
from driftlab.study.scenario import input_files
from driftlab.study.sweep import Point

PAGE = "report.html"
JUDGED = ("validation", "accuracy")


def report(
    plan: Plan, own: Mapping[str, str], own_logs: Sequence[str], outdated: Callable[[str], bool]
) -> Step:
    """It shows whatever is stored, with the warnings in every log, and says which results are `outdated`."""
    study = plan.loaded.study
    shown = [
        step
        for step in plan.steps.values()
        if step.rule in ("fit_model", "summarise_results")
        and not step.name.startswith(
            ("gather_analyses", "summarise_forecast_map", "summarise_forecast_habitat")
        )
    ]
    tables = [result for step in shown for result in step.outputs if result.endswith(".nc")]
    pictures = [step.outputs[0] for step in plan.figures()]
    logs = {name: step.log for name, step in plan.steps.items() if step.rule != "write_report"}
    contents = {
        "title": study.title,
        "question": study.question,
        "bars": (study.figures.error_bars, study.figures.interval),
        "tables": [str(each) for each in tables],
        "figures": [each.removeprefix("figures/").removesuffix(".png") for each in pictures],
        "own": dict(own),
        "own_logs": list(own_logs),
        "warnings": list(dict.fromkeys(terminal.WARNED)),
        "outdated": [str(each) for each in [*tables, *pictures] if outdated(each)],
        "study": plan.loaded.written,
    }
    # These keys decide how a study is run, and its results do not depend on them.
    how = ("backend", "memory_gb", "cluster")
    settings = contents | {
        "study": repr({key: value for key, value in plan.loaded.written.items() if key not in how})
    }
    experiments = {name: [point.experiment for point in each] for name, each in plan.loaded.points.items()}
    maps = {name: _maps(name, each) for name, each in plan.loaded.points.items()}
    own_files = [os.path.relpath(path, plan.results) for path in own]
    return Step(
        "write_report",
        "write_report",
        "report.page:write",
        {"path": Writes(PAGE)},
        settings,
        watches=[*tables, *pictures, *own_files, *logs.values()],
        given={"results": plan.results, "experiments": experiments, "maps": maps, "logs": logs, **contents},
    )


def _maps(name: str, points: Sequence[Point]) -> list[str]:
    """The scenario files of the points whose cells may differ."""
    files = {}
    for point in points:
        if (scenario := point.experiment.scenario).kind == "map":
            cells = repr((input_files(scenario.habitat), scenario.grid))
            files[cells] = f"experiments/{name}{point.subfolder}/scenario.nc"
    return list(files.values())


def verdicts(stages: Sequence[str]) -> Iterator[Step]:
    for stage in (stage for stage in JUDGED if stage in stages):
        arguments = {"stage": stage, "verdicts": Reads(f"{stage}/summary.csv"), "page": Via(PAGE)}
        yield Step(f"require_pass/{stage}", "write_report", "report.failures:require_pass", arguments)
