"""Running a study: through Snakemake, or with the same schedule in this process, which is far quicker."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import yaml

from driftlab.plan.schedule import Schedule
from driftlab.plan.steps import Plan
from driftlab.runtime import machine
from driftlab.study.load import load


def write(folder, study):
    """`study` is a mapping or YAML text. None keeps the file."""
    if study is not None:
        text = study if isinstance(study, str) else yaml.safe_dump(study, sort_keys=False)
        (folder / "study.yaml").write_text(text, encoding="utf-8")


def run(folder, study=None, *arguments, succeeds=True, env=None, within=()):
    """Run `driftlab run`, and return all that it printed."""
    write(folder, study)
    command = [*within, sys.executable, "-m", "driftlab", "run", str(folder / "study.yaml"), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env)
    assert (done.returncode == 0) == succeeds, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def steps_run(output):
    """The name of each step that a run finished, with * for a point of a sweep."""
    return starred(name.replace(" ", "/") for name in re.findall(r"^(\w+(?: \S+)?): [\d.]+ s$", output, re.M))


def rules_run(output):
    """The rule of each job in Snakemake's own log."""
    return sorted(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def starred(names):
    return sorted(re.sub("sweep/[0-9a-f]+", "*", name) for name in names)


def _scheduled(study, wanted):
    write(Path(), study)
    loaded = load("study.yaml")
    schedule = Schedule(Plan(loaded, machine.label(loaded.study.backend)))
    plan, wanted = schedule.plan, wanted or schedule.plan.held
    steps = [*plan.of_stages(wanted), *(plan.maker[each] for each in wanted if each not in plan.stages)]
    return schedule, [
        step for job in schedule.jobs_in_order(steps) for step in job.steps if step.reads or step.outputs
    ]


def due(folder, study=None, *wanted):
    """The steps that these stages and results need. By default, those of the whole study."""
    with contextlib.chdir(folder):
        return starred(step.name for step in _scheduled(study, wanted)[1])


def run_here(folder, study=None, *wanted):
    """Run those steps, and name the ones that did have work to do."""
    with contextlib.chdir(folder):
        schedule, steps = _scheduled(study, wanted)
        options = {"backend": schedule.plan.loaded.study.backend, "memory_gb": None}
        return starred([step.name for step in steps if schedule.ledger.perform(step, options)])
