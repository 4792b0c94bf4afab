"""Steps gathered into jobs. Starting a job costs seconds of imports, so quick steps share one."""

import functools
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from driftlab.plan.ledger import Ledger
from driftlab.plan.step import Step
from driftlab.runtime import terminal
from driftlab.runtime.jobs import reported

# In the order in which their jobs follow each other.
RULES = (
    "generate_scenario",
    "check_inputs",
    "fit_model",
    "build_ladder",
    "simulate",
    "check_engine",
    "measure_accuracy",
    "tune_suite",
    "time_suite",
    "trace_lineages",
    "analyse_communities",
    "summarise_results",
    "draw_figures",
    "write_report",
)
# These are so quick that they join the job before them, where there is only one.
RIDERS = {
    "check_inputs": ("generate_scenario",),
    "summarise_results": ("simulate", "analyse_communities", "check_engine", "measure_accuracy"),
    "write_report": ("draw_figures",),
}
COMPUTING = ("simulate", "fit_model", "check_engine", "measure_accuracy")  # their jobs share the cores
WORTH_A_JOB = 20  # seconds
MOST_FAILURES = 5


@dataclass(eq=False)
class Job:
    steps: list[Step]  # in the order in which they run
    after: list["Job"] = field(default_factory=list)
    name: str = ""

    @property
    def rule(self) -> str:
        return "simulate" if any(step.rule == "simulate" for step in self.steps) else self.steps[0].rule


def gathered(
    before: Mapping[Step, Sequence[Step]],
    placed: dict[Step, Job],
    cores: int,
    apart: Callable[[Step], bool],
    on_cpu: bool,
) -> list[Job]:
    """Jobs for the keys of `before`, which stand after the steps that they wait for. They join `placed`."""
    waves: dict[Step, int] = {}
    groups: dict[tuple[int, str], list[Step]] = defaultdict(list)
    for step, earlier in before.items():
        waves[step] = max(
            [RULES.index(step.rule)]
            + [
                waves[each] + (each.rule != step.rule or apart(each) or apart(step))
                for each in earlier
                if each in waves
            ]
        )
        groups[waves[step], step.rule].append(step)
    jobs: list[Job] = []
    rules = {rule for _, rule in groups}
    for (_, rule), steps in sorted(groups.items(), key=lambda group: group[0]):
        together = []
        for step in steps:
            hosts = {placed.get(each) for each in before[step]}
            host = hosts.pop() if len(hosts) == 1 else None
            if apart(step):
                jobs.append(placed.setdefault(step, Job([step])))
            elif host and host in jobs and not apart(host.steps[0]) and host.rule in RIDERS.get(rule, ()):
                host.steps.append(step)
                placed[step] = host
            else:
                together.append(step)
        lanes = _lanes(together, before, cores)
        # A lone job on the CPU takes all cores, so it need not wait for its scenarios' estimates.
        lone = (
            on_cpu and rule == "simulate" and len(lanes) == len(jobs) == 1 and rules.isdisjoint(COMPUTING[1:])
        )
        for lane in lanes:
            if lone and not any(map(apart, [*steps, *jobs[0].steps])) and jobs[0].rule == "generate_scenario":
                jobs[0].steps += lane
            else:
                jobs.append(Job(lane))
            placed |= dict.fromkeys(lane, jobs[-1])
    for job in jobs:
        job.after = list(
            dict.fromkeys(
                placed[each] for step in job.steps for each in before[step] if placed[each] is not job
            )
        )
    return jobs


def _lanes(steps: list[Step], before: Mapping[Step, Sequence[Step]], cores: int) -> list[list[Step]]:
    """The steps dealt into as many lanes as are worth a job, with those that wait for each other in one."""
    leaders = {step: step for step in steps}

    def leader(step: Step) -> Step:
        while leaders[step] is not step:
            leaders[step] = leaders[leaders[step]]
            step = leaders[step]
        return step

    for step in steps:
        for earlier in filter(leaders.__contains__, before[step]):
            leaders[leader(earlier)] = leader(step)
    seconds: dict[Step, float] = defaultdict(float)
    for step in steps:
        seconds[leader(step)] += step.seconds
    loads = [0.0] * min(cores, len(seconds), math.ceil(sum(seconds.values()) / WORTH_A_JOB))
    lane_of = {}
    for first in sorted(seconds, key=seconds.__getitem__, reverse=True):
        lane_of[first] = at = loads.index(min(loads))
        loads[at] += seconds[first]
    return [[step for step in steps if lane_of[leader(step)] == at] for at in range(len(loads))]


def run(steps: Iterable[Step], ledger: Ledger, forced: set[str], options: Mapping[str, Any]) -> None:
    """What a job does. After a failure it goes on with the steps that are free of it."""
    failed: set[str] = set()
    failures = 0
    for step in steps:
        if failed and step.rule in ("check_inputs", "write_report"):
            break  # they wait for all before them, and all after them wait for them
        if any(ledger.makers[result] in failed for result in step.inputs):
            failed.add(step.name)
            continue
        began = perf_counter()
        recorded = bool(step.outputs or step.reads)
        if not recorded:
            work: Callable[[], Any] = functools.partial(step.perform, ledger.path, options)
        else:
            work = functools.partial(ledger.perform, step, options, step.name in forced)
        with reported(ledger.path(step.log), append=recorded) as failure:
            if work() and step.rule != "write_report":  # which speaks for itself
                terminal.say(f"{step.name.replace('/', ' ', 1)}: {terminal.duration(perf_counter() - began)}")
        if failure:
            failed.add(step.name)
            if (failures := failures + 1) == MOST_FAILURES:
                break
    if failed:
        sys.exit(1)
