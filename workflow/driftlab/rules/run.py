"""One run of Snakemake. Its rules' inputs come from the schedule, so it sees only the jobs that are due."""

import atexit
import functools
import os
import re
import secrets
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from snakemake.io import ancient, report
from snakemake.settings.types import ConfigSettings, DAGSettings
from snakemake.sourcecache import LocalSourceFile

from driftlab.plan import reporting
from driftlab.plan.jobs import COMPUTING, Job
from driftlab.plan.ledger import digest
from driftlab.plan.schedule import Schedule
from driftlab.plan.step import Step
from driftlab.plan.steps import Plan, results_folder
from driftlab.rules.machine import Machine
from driftlab.rules.order import Order
from driftlab.rules.own import Own
from driftlab.runtime import locations, logs, terminal
from driftlab.runtime.errors import InputError, exit_on_mistake, log
from driftlab.study.benchmarks.section import SUITES
from driftlab.study.load import StudyFile, load

REPORTED = ("all", "figures", *reporting.JUDGED)
TARGETS = (*REPORTED, "experiments", "pauses", "fit", "forecast", "loss", "benchmarks", "tune")


def study_of(config: Mapping[str, Any], given: ConfigSettings | None) -> StudyFile:
    """A module's study is its `config`. Otherwise the files are read anew, since Snakemake reads YAML 1.1."""
    if given is None:
        return load(changes=config)
    default = [] if "experiments" in given.config else [locations.DEFAULT_STUDY]
    return load(*(given.configfiles or default), changes=given.config)


class Run:
    def __init__(self, loaded: StudyFile, machine: Machine, asked: Callable[[], DAGSettings]) -> None:
        self.loaded, self.machine, self.own = loaded, machine, Own()
        self.results = results_folder(loaded)
        self._asked = asked  # Snakemake knows it only once the Snakefile has been read
        self._folder, self._token = f".snakemake/driftlab/{digest(self.results)[:8]}", secrets.token_hex(4)
        self._steps: dict[str, list[Step]] = {}  # of each target
        self._jobs: dict[str, Job] = {}  # those whose order is written
        self._awaited: dict[str, Step] = {}
        atexit.register(shutil.rmtree, f"{self._folder}/{self._token}", ignore_errors=True)
        # Every job inherits this, so the study's kernels use the study's winners.
        os.environ["DRIFTLAB_TUNING"] = os.path.abspath(f"{self.results}/tuning/winners")

    def benchmark_file(self, suite: str) -> str:
        """The output for a user's rule that times a suite of its own, which then joins the summary."""
        with exit_on_mistake():
            if not re.fullmatch(r"\w[\w\-]*", suite) or suite in SUITES:
                raise InputError(
                    f"benchmark_file({suite!r}): use a word that is not the name of a built-in suite"
                )
        return self.own.suites.setdefault(suite, f"{self.results}/benchmarks/{self.machine.name}/{suite}.nc")

    @functools.cached_property
    def _targets(self) -> set[str]:
        return {os.path.normpath(target) for target in self._asked().targets}

    @functools.cached_property
    def _schedule(self) -> Schedule:
        asked = self._asked()
        named = {os.path.normpath(each) for each in asked.forcerun} | (
            self._targets if asked.forcetargets else set()
        )

        def forced(step: Step) -> bool:
            paths = (os.path.normpath(f"{self.results}/{result}") for result in step.outputs)
            return asked.forceall or bool(named) and (step.rule in named or not named.isdisjoint(paths))

        def apart(step: Step) -> bool:
            # In a shared job, it would hold up what the user's rules may be waiting for.
            return self.machine.is_apart(step) or bool(self._own_files(step))

        plan = Plan(self.loaded, self.machine.name, list(self.own.suites))
        on_cpu = not (self.machine.gpus or self.machine.is_cluster)
        return Schedule(plan, self.machine.lanes, apart, forced, self._targets == {"figures"}, on_cpu)

    # Targets

    def target(self, name: str) -> list[str]:
        with exit_on_mistake():
            self._want(name)
            ends = [self._ended(job) for job in self._schedule.jobs_for(self._steps[name])]
            return ends + [self.followed(name)] * bool(self._own_of(name)) + self._for_snakemakes_report(name)

    def _want(self, *names: str) -> None:
        """These targets, and with the first all that the command names, so that their steps share jobs."""
        names = tuple(
            each for each in TARGETS if each in {*names, *self._targets} and each not in self._steps
        )
        schedule, plan = self._schedule, self._schedule.plan
        stages = {name: plan.held if name == "all" else [name] for name in names}
        steps = {
            name: schedule.drawable() if name == "figures" else plan.of_stages(stages[name]) for name in names
        }
        files = (os.path.relpath(target, self.results) for target in self._targets)
        wanted = [step for each in steps.values() for step in each]
        wanted += [plan.maker[result] for result in sorted(files) if result in plan.maker]
        if reported := [name for name in names if name in REPORTED]:
            captions = {
                path: text for path, text in self.own.captions.items() if path not in self.own.suites.values()
            }
            closing = schedule.closing(
                wanted, [stage for name in reported for stage in stages[name]], captions, self.own.logs
            )
            wanted += closing
            steps |= {name: steps[name] + closing for name in reported}
        self._steps |= steps
        schedule.jobs_for(wanted)
        if reported and closing[0] not in schedule.placed:
            terminal.say(f"report: {os.path.abspath(schedule.ledger.path(reporting.PAGE))}")

    def _for_snakemakes_report(self, target: str) -> list[str]:
        marked = []
        for step in self._steps[target]:
            if step.rule == "draw_figures" and step not in self._schedule.placed:
                _, stage, *within, file = step.outputs[0].split("/")
                caption = locations.CAPTIONS / Path(file).with_suffix(".rst")
                where = {
                    "category": stage,
                    "subcategory": "/".join(within) or None,
                    "labels": {"figure": caption.stem},
                }
                path = self._schedule.ledger.path(step.outputs[0])
                marked.append(
                    report(path, caption=LocalSourceFile(str(caption)) if caption.exists() else None, **where)
                )
        return marked

    # Jobs. Snakemake lists a folder only once, so each file that is written here has a folder of its own.

    def ended(self, rule: str, run: str = "{run}", job: str = "{job}") -> str:
        return f"{self._folder}/{run}/{job}/{rule}.ended"

    def _order_file(self, run: str, job: str) -> str:
        return f"{self._folder}/{run}/{job}/order"

    def order(self, wildcards: Any) -> Order:
        return Order.read(self._order_file(wildcards.run, wildcards.job))

    def _ended(self, job: Job) -> str:
        if job.name not in self._jobs:
            kinds = COMPUTING if job.rule in COMPUTING else [job.rule]
            self._write_order(
                job.name, job.steps, sum(each.rule in kinds for each in self._schedule.jobs.values())
            )
            self._jobs[job.name] = job
        return self.ended(job.rule, self._token, job.name)

    def _write_order(self, name: str, steps: list[Step], beside: int = 1, forcing: bool = True) -> None:
        schedule, study = self._schedule, self.loaded.study
        forced = {step.name for step in steps if forcing and schedule.forced(step)}
        makers = {result: schedule.plan.maker[result].name for step in steps for result in step.inputs}
        order = Order(steps, forced, self.results, makers, study.backend, study.memory_gb, beside)
        order.write(self._order_file(self._token, name))

    def before_job(self, wildcards: Any) -> dict[str, Any]:
        order = {"order": self._order_file(wildcards.run, wildcards.job)}
        if wildcards.run != self._token:  # on a cluster's node, where all before it has ended
            return order
        job = self._jobs[wildcards.job]
        wanted = {path for name in self._steps for path in self._own_of(name)}
        own = [path for step in job.steps for path in self._own_files(step) if path in wanted]
        with exit_on_mistake():
            return order | {"after": [*map(self._ended, job.after), *own]}

    def repeat_logs(self) -> None:
        """A cluster's nodes cannot reach this terminal, so show what this run's steps logged there."""
        if not self.machine.is_cluster:
            return
        errors = []
        for job in self._jobs.values():
            # By the file system's clock, which also dates the logs. This machine's may differ.
            ordered = os.path.getmtime(self._order_file(self._token, job.name))
            for path in (self._schedule.ledger.path(step.log) for step in job.steps):
                if os.path.isfile(path) and os.path.getmtime(path) >= ordered:
                    for text in logs.warnings_in(path):
                        log.warning("%s", text)
                    errors += [text for level, text in logs.entries_in(path)[-1:] if level == "ERROR"]
        for text in errors:
            log.error("%s", text)

    # Results by name. Snakemake reruns a rule whose inputs have other names than last time, and jobs' names
    # vary. So a result waits for a mark of its step, whose name does not.

    def ready(self, key: str) -> str:
        return f"{self._folder}/ready/{key}/ready"

    def before_result(self, result: str) -> list[str]:
        plan, path = self._schedule.plan, f"{self.results}/{result}"
        if result == reporting.PAGE and result not in plan.maker:
            self.target("all")
        if result not in plan.maker:
            return [f"{path}, which no step of this study makes"]
        with exit_on_mistake():
            self._want()
            due = self._schedule.jobs_for([plan.maker[result]])
            return (
                [self._mark(plan.maker[result])]
                if due or os.path.normpath(path) in self._targets
                else [f"{path}, which is not due"]
            )

    def _mark(self, step: Step) -> str:
        key, job = digest(step.name)[:16], self._schedule.placed.get(step)
        self._awaited[key], mark = step, Path(self.ready(key))
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
        if not job:
            return ancient(str(mark))
        self._ended(job)
        earlier = os.path.getmtime(self._order_file(self._token, job.name)) - 2
        os.utime(mark, (earlier, earlier))  # Snakemake makes a file anew if an input is newer
        return str(mark)

    def before_ready(self, key: str) -> list[str]:
        if job := self._schedule.placed.get(self._awaited[key]):
            return [self._ended(job), self._order_file(self._token, job.name)]
        return [f"{self.ready(key)}, which is not due"]

    # The user's own rules

    def _own_of(self, target: str) -> list[str]:
        if target == "figures":
            return [path for path, inputs in self.own.pictures.items() if all(map(os.path.exists, inputs))]
        suites = list(self.own.suites.values())
        return {"all": list(dict.fromkeys([*self.own.captions, *suites])), "benchmarks": suites}.get(
            target, []
        )

    def _own_files(self, step: Step) -> list[str]:
        own = {os.path.abspath(path): path for path in self._own_of("all")} if step.watches else {}
        watched = (os.path.abspath(f"{self.results}/{result}") for result in step.watches)
        return [own[path] for path in watched if path in own]

    def followed(self, target: str) -> str:
        return f"{self._folder}/{target}.followed"

    def _following(self, target: str) -> list[Step]:
        """The target's steps that show the user's outputs, or come after one that does."""
        found: list[Step] = []
        for step in self._steps[target]:
            if self._own_files(step) or any(earlier in found for earlier in self._schedule.plan.before(step)):
                found.append(step)
        return found

    def before_follow(self, target: str) -> list[str]:
        with exit_on_mistake():
            return [*self._own_of(target), *map(self._mark, self._following(target))]

    def follow_order(self, target: str) -> str:
        self._write_order(target, self._following(target), forcing=False)
        return self._order_file(self._token, target)
