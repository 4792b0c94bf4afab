"""What the command asks for: the steps behind each target, and those that close the run."""

import functools
import json
import os
from collections.abc import Callable
from typing import Any

from driftlab.plan import reporting
from driftlab.plan.status import Status
from driftlab.plan.step import Step
from driftlab.plan.steps import Plan
from driftlab.rules.own import Own
from driftlab.runtime.errors import InputError

REPORTED = ("all", "figures", *reporting.JUDGED)  # the targets that end with the report
FORCED = "DRIFTLAB_FORCED"  # how a run tells the jobs on a cluster's nodes what the command forces


class Targets:
    """Made when Snakemake first asks for an input. By then it has read all rules and the command."""

    def __init__(self, plan: Plan, names: set[str], own: Own, workflow: Any, other_rules: list[Any]) -> None:
        self.plan, self._other_rules = plan, other_rules
        self.made = functools.cache(self._made)
        self.plotting_only = names == {"figures"} and len(workflow.dag_settings.targets) <= 1
        if own.suites:
            plan.add_suites(list(own.suites))
        self.gate = plan.add_gate(lambda file: bool(self.made(file)))
        if names.isdisjoint(REPORTED):  # should the report be asked for as a file, it is that of `all`
            names = {*names, "all"}
        self.own_files = [path for name in sorted(names) for path in own.of_target(name)]
        asked = [step for name in sorted(names) for step in self._steps(name)]
        self.status = Status(plan, list(dict.fromkeys(asked)), self.plotting_only)
        captions = {path: text for path, text in own.captions.items() if path not in own.suites.values()}
        closing = [
            reporting.report(self.status, captions, own.logs),
            *map(reporting.verdict, reporting.JUDGED),
        ]
        plan.add((None, step) for step in closing)
        self.status.ledger.makers = {result: step.name for result, step in plan.maker.items()}
        self.status.wanted.add(closing[0])
        if is_forced := _forcing(plan, workflow):
            self.status.force(is_forced)

    def results(self, name: str) -> list[str]:
        """Those of a target, within the results folder."""
        results = [result for step in self._steps(name) for result in step.outputs]
        if self.plotting_only and not results:
            raise InputError(
                f"{self.plan.results} holds no results of {self.plan.loaded.file} to plot; "
                "run the study first"
            )
        if name in REPORTED:
            results.append(reporting.PAGE)
        return results + [f"{stage}/.passed" for stage in reporting.JUDGED if stage in self._stages(name)]

    def _stages(self, name: str) -> set[str]:
        return self.plan.held if name == "all" else {name}

    def _steps(self, name: str) -> list[Step]:
        if name == "figures":
            return [step for step in self.plan.figures() if all(map(self._is_stored, step.reads))]
        steps = self.plan.of_stages(self._stages(name))
        return [self.gate, *steps] if any(step.experiment for step in steps) else steps

    def _is_stored(self, result: str) -> bool:
        return os.path.exists(f"{self.plan.results}/{result}")

    def _made(self, file: str) -> str | None:
        """The path under which a rule that is not driftlab's makes this file, if one does."""
        spellings = file, os.path.relpath(file), os.path.abspath(file), f"./{file}"
        rules = self._other_rules
        return next((path for path in spellings if any(rule.is_producer(path) for rule in rules)), None)


def _forcing(plan: Plan, workflow: Any) -> Callable[[Step], bool] | None:
    """Whether the command names a step to be run in any case. None if it names none."""
    asked = workflow.dag_settings
    if workflow.is_main_process:  # the command of a job on a node always forces it
        named = [*asked.forcerun, *(asked.targets if asked.forcetargets else [])]
        os.environ[FORCED] = json.dumps([asked.forceall, list(map(str, named))])
    everything, named = json.loads(os.environ.get(FORCED, "[false, []]"))
    rules, files = [rule for rule in workflow.rules if rule.name in named], set(map(os.path.abspath, named))

    def is_forced(step: Step) -> bool:
        paths = [f"{plan.results}/{result}" for result in step.outputs]
        by_rule = step.rule in named or any(rule.is_producer(paths[0]) for rule in rules)
        return everything or by_rule or not files.isdisjoint(map(os.path.abspath, paths))

    return is_forced if everything or named else None
