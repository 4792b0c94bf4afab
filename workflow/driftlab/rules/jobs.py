"""The study's steps as Snakemake's jobs: all that the rules in workflow/rules call."""

import atexit
import contextlib
import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from snakemake.exceptions import WorkflowError

from driftlab.plan import reporting
from driftlab.plan.ledger import Ledger
from driftlab.plan.ownership import Ownership
from driftlab.plan.step import Step
from driftlab.plan.steps import Plan
from driftlab.plan.work import announce
from driftlab.rules import inputs, mends, wildcards
from driftlab.rules.machine import NETCDF, Machine
from driftlab.rules.own import Own
from driftlab.rules.pool import Pool
from driftlab.rules.targets import REPORTED, Targets
from driftlab.runtime import locations, locks, logs, terminal
from driftlab.runtime.errors import InputError, exit_on_mistake, log
from driftlab.study.load import StudyFile, load

FAILED = "The lines above, and the job's log, say why it failed."
ALONE = ("tune_suite", "time_suite")  # no idle worker may hold memory, or a GPU, beside them


def study_of(config: Mapping[str, Any], workflow: Any) -> StudyFile:
    """A module's study is its `config`. Otherwise the files are read anew, since Snakemake reads YAML 1.1."""
    if not workflow.modifier.is_main_snakefile():
        return load(changes=config)
    given = workflow.config_settings
    default = [] if "experiments" in given.config else [locations.DEFAULT_STUDY]
    return load(*(given.configfiles or workflow.configfiles or default), changes=given.config)


class Jobs:
    """The methods that take the name of a `rule` give one of that rule's directives."""

    def __init__(self, loaded: StudyFile, machine: Machine, workflow: Any) -> None:
        self.plan, self.machine, self.workflow = Plan(loaded, machine.name), machine, workflow
        self.results = self.plan.results
        self.own = Own(f"{self.results}/benchmarks/{machine.name}")
        self._earlier_rules = {rule.name for rule in workflow.rules}  # those of an enclosing workflow
        self._rules: set[str] = set()
        self._target_names: dict[Any, str] = {}  # by the input function of each
        self._names: set[str] = set()  # of the targets that are asked for
        self._seen: dict[Step, None] = {}  # the steps that Snakemake has asked about
        self._pools: dict[str | None, Pool] = {}
        atexit.register(self._stop_idle_workers)
        # Every job inherits this, so the study's kernels use the study's winners.
        os.environ["DRIFTLAB_TUNING"] = os.path.abspath(f"{self.results}/tuning/winners")
        if workflow.is_main_process:
            inputs.renew_stamp(self.results)

    def end_of_rules(self) -> None:
        """Call it after the last of driftlab's rules, and before the user's."""
        rules = [rule for rule in self.workflow.rules if rule.name not in self._earlier_rules]
        self._rules = {rule.name for rule in rules}
        mends.run_in_threads(rules)

    # Directives

    def cases(self, rule: str, variant: str = "") -> dict[str, str]:
        """`wildcard_constraints`: the values that the study has for each wildcard."""
        return wildcards.constraints(self.plan, rule, variant)

    def variants(self, rule: str) -> dict[str, Step]:
        """By a name for each form that a rule takes in this study, one of its steps."""
        found = {step.variant: step for step in self.plan.steps.values() if step.rule == rule}
        return {
            f"{rule}_{variant}" if at else rule: found[variant] for at, variant in enumerate(sorted(found))
        }

    def result(self, pattern: str) -> Callable[[Any], str]:
        """`input`: a result, by its path with wildcards."""
        return lambda wildcards: self._input(pattern.format_map(wildcards))

    def of_each_point(self, file: str) -> Callable[[Any], list[str]]:
        """`input`: a result of every point of the experiment's sweep."""

        def files(wildcards: Any) -> list[str]:
            folder = f"{self.results}/experiments/{wildcards.experiment}"
            points = self.plan.loaded.points[wildcards.experiment]
            return [self._input(f"{folder}{point.subfolder}/{file}") for point in points]

        return files

    def planned(self, rule: str, *arguments: str) -> Callable[[Any], dict[str, Any]]:
        """`input`, to unpack: the results in these arguments of the step, the user's files, and the stamp."""

        def planned(wildcards: Any) -> dict[str, Any]:
            with exit_on_mistake():
                found, step = self._inputs, self._step(rule, wildcards)
                if self._targets.plotting_only and step not in self._targets.status.wanted:
                    return {"lacking": "a target that computes"}  # so Snakemake takes its files as they are
                given = found.of(step, arguments)
                if self.workflow.is_main_process:
                    self._prepare(step)
                    if step is self._targets.gate and self._ownership.leftovers():  # it clears them away
                        given["stamp"] = inputs.stamp_of(self.results)
                return given

        return planned

    def target(self, name: str) -> Callable[[Any], list[str]]:
        """`input`: all that a target asks for."""

        def files(_: Any) -> list[str]:
            self._names.add(name)
            with exit_on_mistake():
                status, results = self._targets.status, self._targets.results(name)
                page = self.plan.maker[reporting.PAGE]
                if name in REPORTED and self._is_running and not status.is_due(page):  # else its job says so
                    terminal.say(f"report: {os.path.abspath(status.ledger.path(reporting.PAGE))}")
                return [*map(status.ledger.path, results), *self.own.of_target(name)]

        self._target_names[files] = name
        return files

    def threads(self, rule: str) -> Callable[..., int]:
        """`threads`. With `input` among its arguments, Snakemake asks again when the job is ready."""
        return lambda wildcards, input: self.machine.threads(
            self._step(rule, wildcards), self._due[rule] or 1
        )

    def resources(self, rule: str) -> dict[str, Any]:
        """`resources`, from the estimates in the scenario."""

        def resource(key: str) -> Callable[..., Any]:
            return lambda wildcards, input, attempt: self.machine.request(
                self._step(rule, wildcards), attempt
            ).get(key)

        return {key: resource(key) for key in {"gpu", *self.machine.small, *self.machine.whole}}

    def perform(self, input: Any, output: Any, threads: int, resources: Any) -> None:
        """`run`: have a worker do the step that writes these outputs."""
        step, study = self.plan.maker[self._within(output[0])], self.plan.loaded.study
        if lacking := set(step.reads).difference(map(self._within, input)):
            raise WorkflowError(f"the rule {step.rule} must list {', '.join(lacking)} among its inputs")
        self._refuse_stale_inputs(step)
        # Without the resource, any GPU here is another job's.
        options = {"backend": study.backend if resources.get("gpu") else "cpu", "memory_gb": study.memory_gb}
        ledger = Ledger(self.results, {result: self.plan.maker[result].name for result in step.reads})
        with locks.gpu_turn() if resources.get("gpu") else contextlib.nullcontext() as gpu:
            if step.rule in ALONE:
                self._stop_idle_workers()
            pool = self._pools.setdefault(gpu, Pool(gpu))
            forced, keep = step in self._targets.status.forced, not (gpu and self._gpu_must_be_left)
            if not pool.perform(step, ledger, options, forced, threads, keep=keep):
                raise WorkflowError(FAILED)

    def begin_simulating(self) -> None:
        """Once all inputs have been read: clear away former results, and say what the new ones will cost."""
        self._ownership.clear_leftovers()
        with NETCDF:
            announce(self.results, filter(self._targets.status.is_due, self._seen))

    def repeat_logs(self) -> None:
        """A cluster's nodes cannot reach this terminal, so show what this run's steps logged there."""
        if not self.machine.is_cluster:
            return
        # By the file system's clock, which also dates the logs. This machine's may differ.
        began, errors = os.path.getmtime(inputs.stamp_of(self.results)), []
        for path in (f"{self.results}/{step.log}" for step in self._seen):
            if os.path.isfile(path) and os.path.getmtime(path) >= began:
                for text in logs.warnings_in(path):
                    log.warning("%s", text)
                errors += [text for level, text in logs.entries_in(path)[-1:] if level == "ERROR"]
        for text in errors:
            log.error("%s", text)

    # What is known only once Snakemake has read all rules, and the command

    @functools.cached_property
    def _targets(self) -> Targets:
        asked = self.workflow.dag_settings.targets or [self.workflow.default_target]
        named = [rule for rule in self.workflow.rules if rule.name in asked]
        functions = [each for rule in named for each in rule.input if callable(each)]
        names = self._names | {self._target_names[each] for each in functions if each in self._target_names}
        mends.look_past_ancient_inputs(self.workflow.dag)
        mends.keep_results(self.workflow.persistence, lambda path: self._within(path) in self.plan.maker)
        return Targets(self.plan, names, self.own, self.workflow, self._other_rules)

    @functools.cached_property
    def _inputs(self) -> inputs.Inputs:
        return inputs.Inputs(self._targets.status, self._targets.made, self._targets.own_files)

    @functools.cached_property
    def _ownership(self) -> Ownership:
        ownership = Ownership(self.plan, self._targets.status.ledger)
        if self._is_running:
            ownership.claim(self.plan.steps.values())
        return ownership

    @functools.cached_property
    def _due(self) -> Counter[str]:
        """The number of steps of each rule that are to run."""
        return Counter(step.rule for step in self._seen if self._targets.status.is_due(step))

    @property
    def _other_rules(self) -> list[Any]:
        return [rule for rule in self.workflow.rules if rule.name not in self._rules]

    @property
    def _gpu_must_be_left(self) -> bool:
        """Whether an idle worker would keep another rule's job off its GPU."""
        return self.machine.exclusive and any("gpu" in rule.resources for rule in self._other_rules)

    @property
    def _is_running(self) -> bool:
        """Whether jobs are to be run from here, and not only listed."""
        workflow = self.workflow
        return (
            workflow.is_main_process and workflow.executor_plugin and not (workflow.dryrun or workflow.touch)
        )

    def _step(self, rule: str, wildcards: Any) -> Step:
        if step := self._by_wildcards.get((rule, frozenset(wildcards.items()))):
            return step
        raise InputError(f"the study makes no file of `{rule}` for {', '.join(wildcards)}")

    @functools.cached_property
    def _by_wildcards(self) -> dict[Any, Step]:
        steps = self._targets.plan.steps.values()
        return {(step.rule, frozenset(step.wildcards.items())): step for step in steps}

    def _prepare(self, step: Step) -> None:
        """Before any job starts, make sure that this one will harm no file of the user's."""
        if step not in self._seen:
            self._seen[step] = None
            self._ownership.refuse_to_replace(step)
            self._inputs.refuse_to_delete(step)
            if self._is_running:
                self._inputs.redate(step)

    def _stop_idle_workers(self) -> None:
        for pool in list(self._pools.values()):
            pool.stop_idle()

    def _input(self, path: str) -> str:
        with exit_on_mistake():
            return self._inputs.result(self._within(path))

    def _within(self, path: str) -> str:
        return os.path.relpath(path, self.results)

    def _refuse_stale_inputs(self, step: Step) -> None:
        """Snakemake takes a file as it is if a rule that leads to it lacks an input."""
        ledger = Ledger(self.results, self._targets.status.ledger.makers)  # with the records as they now are
        for maker in dict.fromkeys(self.plan.maker[result] for result in step.reads):
            made = [] if self._targets.plotting_only else list(filter(self._targets.made, maker.files))
            if made and not ledger.agrees(maker, absent_files=True):
                log.error("%s is out of date, and the rule for %s lacks an input", maker.outputs[0], made[0])
                raise WorkflowError(FAILED)
