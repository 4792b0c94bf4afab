"""Which steps are due, and the jobs that run them."""

import graphlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence

from driftlab.plan import jobs, reporting, unrecorded
from driftlab.plan.jobs import Job
from driftlab.plan.ledger import Ledger
from driftlab.plan.step import Scratch, Step
from driftlab.plan.steps import Plan
from driftlab.runtime.errors import InputError


class Schedule:
    """It grows as targets and other rules ask for results. A step that is up to date gets no job."""

    def __init__(
        self,
        plan: Plan,
        cores: int = 1,
        apart: Callable[[Step], bool] = lambda step: False,
        forced: Callable[[Step], bool] = lambda step: False,
        drawing_only: bool = False,
        on_cpu: bool = False,
    ) -> None:
        self.plan, self.cores, self.forced, self.drawing_only = plan, cores, forced, drawing_only
        self.on_cpu = on_cpu  # whether every job runs on this machine's cores
        self.apart = lambda step: step.apart or apart(step)
        self.ledger = Ledger(plan.results, {result: step.name for result, step in plan.maker.items()})
        self.jobs: dict[str, Job] = {}
        self.placed: dict[Step, Job] = {}
        self._wanted: set[Step] = set()
        self._reported: list[Step] = []  # the report waits for their warnings
        self._outdated: dict[Step, bool] = {}

    def is_outdated(self, step: Step) -> bool:
        """Whether what it stored last, if anything, is not what the study now asks for."""
        if step not in self._outdated:
            earlier = [self.is_outdated(self.plan.maker[result]) for result in step.reads]
            if not self.ledger.record(step.name):
                unrecorded.adopt(step, self.ledger)
            self._outdated[step] = (
                any(earlier)
                or self.forced(step)
                or any(map(self.is_due, self._watched(step)))
                or not self.ledger.agrees(step, absent_files=self.drawing_only)
            )
        return self._outdated[step]

    def is_due(self, step: Step) -> bool:
        outdated = self.is_outdated(step)
        if not self.drawing_only:
            return outdated or not self.ledger.is_whole(step)
        if step.rule not in ("draw_figures", "write_report"):
            return False
        redone = self.forced(step) or any(map(self.is_due, self._watched(step)))
        return redone or not (self.ledger.agrees(step) and self.ledger.is_whole(step))

    def _watched(self, step: Step) -> list[Step]:
        makers = dict.fromkeys(self.plan.maker.get(result) for result in step.watches)
        makers |= dict.fromkeys(self._reported if step.name == "write_report" else [])
        return [maker for maker in makers if maker and maker in self._wanted]

    def drawable(self) -> list[Step]:
        """The figures whose results are stored."""
        figures = self.plan.figures()
        return [
            step for step in figures if all(os.path.exists(self.ledger.path(each)) for each in step.reads)
        ]

    def jobs_for(self, steps: Sequence[Step]) -> list[Job]:
        """The jobs that bring these steps up to date."""
        self._wanted.update(self.plan.leading_to(steps))
        before: dict[Step, list[Step]] = {}

        def visit(step: Step) -> bool:
            if step not in before and step not in self.placed and self.is_due(step):
                earlier = [each for each in [*self.plan.before(step), *self._watched(step)] if visit(each)]
                before[step] = earlier
            return step in before or step in self.placed

        due = [step for step in steps if visit(step)]
        if simulations := [
            step
            for step in before
            if step.rule in ("fit_model", "build_ladder", "simulate", "trace_lineages")
        ]:
            # No simulation starts before every input has been read, unless that input is a pause of another.
            checks = self.plan.of_rule("generate_scenario")
            first = [
                step
                for step in checks
                if all(each.rule == step.rule for each in self.plan.leading_to([step]))
            ]
            gate = self._gate(simulations, first)
            ahead = [step for step in first if visit(step)]
            before = {step: before[step] for step in ahead if step in before} | {gate: ahead} | before
            for step in simulations:
                before[step].append(gate)
        for job in jobs.gathered(before, self.placed, self.cores, self.apart, self.on_cpu):
            about = job.steps[0].name.partition("/")[2].replace("/", ".")[:50]
            more = f"and-{len(job.steps) - 1}-more" * (len(job.steps) > 1)
            job.name = "-".join(filter(None, [str(len(self.jobs) + 1), about, more]))
            self.jobs[job.name] = job
        return list(dict.fromkeys(self.placed[step] for step in due))

    def jobs_in_order(self, steps: Sequence[Step]) -> list[Job]:
        self.jobs_for(steps)
        return list(graphlib.TopologicalSorter({job: job.after for job in self.jobs.values()}).static_order())

    def _gate(self, simulations: Iterable[Step], checked: Sequence[Step]) -> Step:
        ready = {result for step in checked for result in step.outputs}
        steps = [step for step in simulations if step.reads and step.reads[0] in ready]
        number = sum(step.rule == "check_inputs" for step in self.placed)
        name = "check_inputs" + f"/{number + 1}" * bool(number)
        scenarios = {step.reads[0]: Scratch(step.reads[0]) for step in steps}
        return Step(
            name, "check_inputs", "plan.work:announce", {"scenarios": scenarios}, given={"steps": steps}
        )

    def closing(
        self, steps: Sequence[Step], stages: Sequence[str], own: Mapping[str, str], own_logs: Sequence[str]
    ) -> list[Step]:
        """What follows these steps: the report, and then the verdicts of these stages."""
        if self.drawing_only and not steps:
            raise InputError(
                f"{self.plan.results} holds no results of {self.plan.loaded.file} to draw; "
                "run the study first"
            )
        self._wanted.update(self.plan.leading_to(steps))
        self._reported += [step for step in steps if step.rule != "write_report"]

        def stays_outdated(result: str) -> bool:
            step = self.plan.maker[result]
            remade = step in self._wanted and not self.drawing_only
            judged = step.rule != "draw_figures" or not self.drawing_only
            return (
                judged and not remade and os.path.exists(self.ledger.path(result)) and self.is_outdated(step)
            )

        report = reporting.report(self.plan, own, own_logs, stays_outdated)
        closing = [report, *reporting.verdicts(stages)]
        self.plan.add((None, step) for step in closing)
        self.ledger.makers = {**self.ledger.makers, **dict.fromkeys(report.outputs, report.name)}
        return closing
