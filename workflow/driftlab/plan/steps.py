"""All steps of a study, and which of them each target asks for."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from driftlab.plan import self_checks
from driftlab.plan.experiments import ExperimentSteps, legs
from driftlab.plan.step import Step
from driftlab.runtime.errors import log
from driftlab.study.base import expanded
from driftlab.study.load import StudyFile

SELF_CHECKS = ("validation", "accuracy", "benchmarks", "tune")


def results_folder(loaded: StudyFile) -> str:
    return expanded(loaded.study.results).as_posix()


class Plan:
    """Without a `machine`, it leaves out the steps that measure one."""

    def __init__(self, loaded: StudyFile, machine: str = "", own_suites: Sequence[str] = ()) -> None:
        self.loaded, self.results = loaded, results_folder(loaded)
        self.stages: dict[str | None, list[Step]] = defaultdict(list)
        self.maker: dict[str, Step] = {}  # of each result
        self.steps: dict[str, Step] = {}
        study = loaded.study
        pauses = {
            os.path.realpath(f"{self.results}/{pause}"): pause
            for name, points in loaded.points.items()
            for point in points
            for leg in list(legs(point.experiment))[:-1]
            if (pause := f"experiments/{name}{point.subfolder}/pauses/{leg}.nc")
        }
        for name, points in loaded.points.items():
            for idle in dict.fromkeys(idle for point in points for idle in point.experiment.idle_keys()):
                log.warning("experiment %s: %s", name, idle)
            self.add(ExperimentSteps(name, points, study.figures, pauses, study.experiments))
        cites = any(each.published for each in study.experiments.values())
        if machine or cites:
            self.add(self_checks.validation(study, machine))
        if machine:
            self.add(self_checks.accuracy(loaded, machine, self.results))
            self.add(self_checks.benchmarks(study, machine, self.results, own_suites))
        held = {
            "validation": study.validation or cites,
            "accuracy": study.accuracy,
            "benchmarks": study.benchmarks or own_suites,
        }
        # The stages that the target `all` builds.
        self.held = [
            stage for stage in self.stages if stage and (stage not in SELF_CHECKS or held.get(stage))
        ]

    def add(self, staged: Iterable[tuple[str | None, Step]]) -> None:
        for stage, step in staged:
            self.steps[step.name] = step
            self.stages[stage].append(step)
            self.maker |= dict.fromkeys(step.outputs, step)

    def of_stages(self, stages: Iterable[str]) -> list[Step]:
        return [step for stage in stages for step in self.stages.get(stage, [])]

    def of_rule(self, rule: str) -> list[Step]:
        return [step for step in self.steps.values() if step.rule == rule]

    def figures(self) -> list[Step]:
        """Those that are worth showing. Others, such as one of a single point, are drawn only by name."""
        return [step for step in self.of_stages(filter(None, self.stages)) if step.rule == "draw_figures"]

    def before(self, step: Step) -> list[Step]:
        """The steps whose results it needs."""
        return list(dict.fromkeys(self.maker[result] for result in step.inputs))

    def leading_to(self, steps: Iterable[Step]) -> list[Step]:
        """These steps and all that they need, in an order in which they can run."""
        found: dict[Step, None] = {}

        def visit(step: Step) -> None:
            if step not in found:
                for earlier in self.before(step):
                    visit(earlier)
                found[step] = None

        for step in steps:
            visit(step)
        return list(found)
