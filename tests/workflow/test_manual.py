"""The manual's commands, and the code with which it reads their results."""

import os
import re
import shutil
import subprocess
import sysconfig

import numpy as np
import pandas as pd
import pytest
from tests.driftlab.maps import making
from tests.manual import PAGES, blocks, execute
from tests.workflow.running import rules_run, run_here

from driftlab.runtime.locations import ROOT
from driftlab.study.syntax import read_yaml

COMMANDS = {
    command
    for page in PAGES[1:]
    for command in re.findall(
        r"^ *((?:snakemake|driftlab run) .*?)(?: +#.*)?$", page.read_text("utf-8"), re.M
    )
}


def shell(folder, script):
    env = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_readmes_commands_write_a_report(tmp_path):
    _, own_study = blocks("README.md", "sh")
    _activate, commands = own_study.split("\n", 1)
    shell(tmp_path, commands)
    assert "<h1>My first study</h1>" in (tmp_path / "my-study/results/report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A checkout with no results, and with the files that the manual leaves to its reader."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copy(ROOT / "Snakefile", folder)
    for name in ("config", "examples", "profiles", "workflow"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("results", ".*"))
    (folder / "study.yaml").write_text((ROOT / "config/first.yaml").read_text() + "    pause_before: 10\n")
    (folder / "FOLDER").mkdir()
    for name in ("habitat", "dispersal"):
        making.tiff(folder / f"FOLDER/{name}.tif", np.ones((1, 1), np.uint8))
    return folder


@pytest.mark.parametrize(
    "command",
    [pytest.param(each, marks=[pytest.mark.extra("slurm")] * ("slurm" in each)) for each in sorted(COMMANDS)],
)
def test_a_command_of_the_manual_plans_its_jobs(clone, command):
    """Some would take an hour, a GPU or a cluster. The other tests here run each target at a small size."""
    assert len(rules_run(shell(clone, f"{command} --dry-run"))) > 1


def test_the_manuals_code_reads_events_and_genealogies(tmp_path, monkeypatch, capsys):
    (traced,) = blocks("docs/events.md", "yaml")
    (tmp_path / "study.yaml").write_text(traced)
    folder = "results/experiments/forest"
    run_here(tmp_path, None, "experiments", "genealogy")
    monkeypatch.chdir(tmp_path)
    tree = execute("docs/events.md")["tree"]
    moves, *species = (line.split() for line in capsys.readouterr().out.splitlines())
    (row,) = pd.read_csv(f"{folder}/summary.csv").itertuples()
    assert len(species) == tree.num_roots == row.richness and int(moves[2]) > row.individuals
    assert sum(int(abundance) for _, abundance, _ in species) == row.individuals


def test_the_manuals_code_reads_summaries_and_communities(tmp_path, monkeypatch, capsys):
    experiments = read_yaml(ROOT / "config/first.yaml")["experiments"]
    del experiments["forest"]["forecast"]
    experiments |= read_yaml(ROOT / "examples/own_analysis/study.yaml")["experiments"]
    run_here(tmp_path, {"experiments": experiments}, "experiments")
    monkeypatch.chdir(tmp_path)
    execute("docs/results.md")
    largest = [int(line.split()[2]) for line in capsys.readouterr().out.splitlines()]
    runs = pd.read_csv("results/experiments/meadow/summary.csv")
    assert (runs.individuals / runs.richness <= largest).all() and (largest <= runs.individuals).all()


def test_the_manuals_notebook_loses_species_with_half_of_the_forest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = execute("docs/python.md")
    at_once = names["lost"].sel(after=0)
    assert (
        at_once.sel(future="one block") > at_once.sel(future="strips") > 5 and names["figure"].axes[0].lines
    )
