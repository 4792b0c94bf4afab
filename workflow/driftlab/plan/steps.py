"""All steps of a study, and which of them each target asks for."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from driftlab.plan import self_checks
from driftlab.plan.experiments import ExperimentSteps, legs
from driftlab.plan.fits import READING_RULES
from driftlab.plan.step import Reads, Step, Writes
from driftlab.runtime.errors import log
from driftlab.study.base import expanded
from driftlab.study.load import StudyFile

CHECKED = ".checked"  # the flag that every simulation waits for


class Plan:
    """Without a `machine`, it leaves out the steps that measure one."""

    def __init__(self, loaded: StudyFile, machine: str = "") -> None:
        study = loaded.study
        self.loaded, self.machine, self.results = loaded, machine, expanded(study.results).as_posix()
        self.steps: dict[str, Step] = {}  # by name
        self.maker: dict[str, Step] = {}  # of each result
        self.checks: list[Step] = []  # these have no result; they find a mistake before it costs time
        self._stages: dict[str, str | None] = {}  # of each step, by its name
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
        # The stages that the target `all` builds.
        self.held = {stage for stage in self._stages.values() if stage}
        self.held |= {stage for stage in ("validation", "accuracy", "benchmarks") if getattr(study, stage)}
        if any(each.published for each in study.experiments.values()):
            self.held.add("validation")
        if machine or "validation" in self.held:
            self.add(self_checks.validation(study, machine))
        if machine:
            self.add(self_checks.accuracy(loaded, machine, self.results))
            self.add(self_checks.benchmarks(study, machine, self.results, []))

    def add(self, staged: Iterable[tuple[str | None, Step]]) -> None:
        """Each replaces any step of its name."""
        for stage, step in staged:
            if step.outputs:
                self.steps[step.name], self._stages[step.name] = step, stage
                self.maker |= dict.fromkeys(step.outputs, step)
            else:
                self.checks.append(step)

    def add_suites(self, own: Sequence[str]) -> None:
        """Let the benchmarks include suites that the user's rules time."""
        self.add(self_checks.benchmarks(self.loaded.study, self.machine, self.results, own))
        self.held.add("benchmarks")

    def add_gate(self, is_made: Callable[[str], bool] = lambda file: False) -> Step:
        """The step that every simulation waits for, so that none starts until all inputs have been read.

        It leaves out what comes from a simulation, or from another rule, which may itself wait for one.
        """

        def is_early(step: Step) -> bool:
            earlier = map(is_early, self.before(step))
            reading = step.rule in READING_RULES or not step.outputs
            return reading and not any(map(is_made, step.files)) and all(earlier)

        checks = list(filter(is_early, map(self._before_solving, self.checks)))
        arguments = {
            "scenarios": [Reads(step.outputs[0]) for step in self.steps.values() if is_early(step)],
            "checks": [{"rule": step.rule, "arguments": step.arguments} for step in checks],
            "flag": Writes(CHECKED),
        }
        files = list(dict.fromkeys(file for step in checks for file in step.files))
        gate = Step("check_inputs", {}, arguments, {step.name: step.settings for step in checks}, files=files)
        self.add([(None, gate)])
        return gate

    def _before_solving(self, check: Step) -> Step:
        """A check need not wait until `richness` is solved for: the first guess serves."""
        scenario = check.arguments.get("scenario")
        if not scenario or self.maker[scenario].rule != "solve_speciation":
            return check
        return replace(check, arguments={**check.arguments, "scenario": self.maker[scenario].reads[0]})

    def of_stages(self, stages: Iterable[str]) -> list[Step]:
        wanted = set(stages)
        return [step for name, step in self.steps.items() if self._stages[name] in wanted]

    def staged(self) -> list[Step]:
        """Those that some target asks for. Others run only for their sake, or when asked for by name."""
        return [step for name, step in self.steps.items() if self._stages[name]]

    def figures(self) -> list[Step]:
        """Those that are worth showing. Others, such as one of a single point, are plotted only by name."""
        return [step for step in self.staged() if step.rule == "plot_figure"]

    def before(self, step: Step) -> list[Step]:
        """The steps whose results it needs."""
        return list(dict.fromkeys(self.maker[result] for result in step.inputs))

    def leading_to(self, steps: Iterable[Step], keep: Callable[[Step], bool] = bool) -> list[Step]:
        """These steps and all that they need, each after its own inputs. It stops where `keep` is false."""
        found: dict[Step, None] = {}

        def visit(step: Step) -> None:
            if step not in found and keep(step):
                for earlier in self.before(step):
                    visit(earlier)
                found[step] = None

        for step in steps:
            visit(step)
        return list(found)
