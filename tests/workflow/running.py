"""Running a study: through Snakemake, or its steps in this process, which is far quicker."""

import contextlib
import re
import subprocess
import sys
from pathlib import Path

import yaml
from tests.workflow import warm

from driftlab.plan import stored
from driftlab.plan.status import Status
from driftlab.plan.steps import Plan
from driftlab.rules.functions import function_of
from driftlab.runtime import machine
from driftlab.study.load import load


def write(folder, study):
    """`study` is a mapping or YAML text. None keeps the file."""
    if study is not None:
        text = study if isinstance(study, str) else yaml.safe_dump(study, sort_keys=False)
        (folder / "study.yaml").write_text(text, encoding="utf-8")


def run(folder, study=None, *arguments, succeeds=True, env=None, within=None):
    """Run `driftlab run`, and return all that it printed. `within` another command, it starts cold."""
    write(folder, study)
    command = ["driftlab", "run", str(folder / "study.yaml"), *arguments]
    if within is None:
        status, output = warm.call(folder, *command, env=env)
    else:
        command = [*within, sys.executable, "-m", *command]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env)
        status, output = done.returncode, done.stdout
    assert (status == 0) == succeeds, output
    assert "Traceback" not in output, output
    return output


def steps_run(output):
    """The name of each step that a run finished, with * for a point of a sweep."""
    return starred(name.replace(" ", "/") for name in re.findall(r"^(\w+(?: \S+)?): [\d.]+ s$", output, re.M))


def rules_run(output):
    """The rule of each job in Snakemake's own log."""
    return sorted(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def starred(names):
    return sorted(re.sub("sweep/[0-9a-f]+", "*", name) for name in names)


def _planned(study, wanted):
    write(Path(), study)
    loaded = load("study.yaml")
    plan = Plan(loaded, machine.label(loaded.study.backend))
    files = [plan.maker[each] for each in wanted if "/" in each]
    return plan, [*plan.of_stages(wanted or plan.held), *files]


def due(folder, study=None, *wanted):
    """The steps that these stages and results need. By default, those of the whole study."""
    with contextlib.chdir(folder):
        plan, asked = _planned(study, wanted)
        return starred(step.name for step in plan.leading_to(asked, keep=Status(plan, asked).is_due))


def run_here(folder, study=None, *wanted):
    """Run those steps, and name the ones that did have work to do."""
    with contextlib.chdir(folder):
        plan, asked = _planned(study, wanted)
        options = {"backend": plan.loaded.study.backend, "memory_gb": None}
        ran = stored.bring_up_to_date(plan, asked, options, function_of)
        return starred(step.name for step in ran if step.rule != "check_inputs")
