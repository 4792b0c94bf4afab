"""The manual's commands, and the code with which it reads their results. `make docs` runs its tutorials."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig

import numpy as np
import pandas as pd
import pytest
from tests.driftlab.maps import making
from tests.manual import PAGES, TUTORIALS, blocks, commands, execute, mentions
from tests.workflow import warm
from tests.workflow.running import rules_run, run_here

from driftlab.benchmarking.harness import recording
from driftlab.runtime.locations import ISLAND, ROOT
from driftlab.study.syntax import read_yaml

WheelBuilder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder

# commands.md is left out, since the parser itself writes it.
TEXTS = {page: page.read_text("utf-8") for page in PAGES if page.name != "commands.md"}
SHOWN = {each for text in TEXTS.values() for each in commands(text)}
IN_TUTORIALS = {each for page in TUTORIALS for each in commands(TEXTS[page])}
INSTALLING = {*commands(TEXTS[ROOT / "docs/install.md"])}
IN_CI = set(re.findall(r"^ *(make\b.*)", (ROOT / ".ci/run").read_text(), re.M))
IN_OTHER_TESTS = {
    "make reference": ("tests/driftlab/study/test_documented.py", "def test_the_reference_is_up_to_date"),
    "python -m driftlab.validation.held_out FOLDER": (
        "tests/driftlab/validation/test_held_out.py",
        "held_out.main(",
    ),
    "snakemake --lint": ("tests/workflow/test_report.py", '"--lint"'),
    "snakemake --report": ("tests/workflow/test_snakemake.py", '"--report"'),
}


def is_part_of(command, others):
    """Whether one of the others has all its words, but for those in capitals, which stand for any."""

    def words(text):
        return {word for word in re.split(r"[\s=,]+", text) if not word.isupper()}

    return any(words(command) <= words(other) for other in others)


def left_to_run(shown, mentioned):
    """What neither the build, nor CI, nor another test runs. A new command lands here."""
    elsewhere = IN_TUTORIALS | INSTALLING | IN_CI | set(IN_OTHER_TESTS)
    left = set(shown) - elsewhere
    return sorted(left | {each for each in mentioned if not is_part_of(each, left | elsewhere)})


def shell(folder, script, **variables):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = os.environ | {"PATH": path} | variables
    done = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def clone(tmp_path):
    """A checkout with no results, and with the files that the manual leaves to its reader."""
    shutil.copy(ROOT / "Snakefile", tmp_path)
    (tmp_path / "workflow").symlink_to(ROOT / "workflow")
    for name in ("config", "examples", "profiles"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("results", ".*"))
    (tmp_path / "study.yaml").write_text((ROOT / "config/first.yaml").read_text() + "    pause_before: 10\n")
    (tmp_path / "simulate.ron").write_text("(speciation: 0.1, scenario: NonSpatial(area: (2, 2), deme: 3))")
    shutil.copy(ISLAND / "cover.tif", tmp_path)
    (tmp_path / "FOLDER").mkdir()
    for name in ("habitat", "dispersal"):
        making.tiff(tmp_path / f"FOLDER/{name}.tif", np.ones((1, 1), np.uint8))
    for name in ("old", "new"):
        with recording(tmp_path / name / "results/own.nc", "cpu") as bench:
            bench.add("copy", {"items": 1}, [1.0])
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(each, marks=[pytest.mark.extra("slurm")] * ("slurm" in each))
        for each in left_to_run(SHOWN, [each for text in TEXTS.values() for each in mentions(text)])
    ],
)
def test_a_command_of_the_manual_runs(clone, command):
    """Workflows only plan their jobs: some need an hour, a GPU or a cluster. Other tests run each target."""
    assert not command.startswith(("make", "pip")), "it would install; run it in .ci/run or a test of its own"
    command = command.replace("STUDY", "study.yaml").replace("NAME", "forest")
    if command.startswith(("snakemake", "driftlab run")):
        status, output = warm.call(clone, *shlex.split(command), "--dry-run")
        assert status == 0 and len(rules_run(output)) > 1, output
    else:
        shell(clone, command)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_the_manual_installs_from_a_git_url_and_from_a_wheel(tmp_path):
    """The libraries are this environment's, so nothing is downloaded."""
    (block,) = blocks("docs/install.md", "sh")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    offline = {f"PIP_{name}": "1" for name in ("NO_INDEX", "NO_DEPS", "IGNORE_INSTALLED")}
    offline |= {"PIP_NO_BUILD_ISOLATION": "0", "PIP_NO_COMPILE": "0"}  # pip reads these two inverted
    script = block.replace("URL", ROOT.as_uri()) + "driftlab-env/bin/driftlab example git\n"
    script += "rm -r driftlab-env/bin/driftlab driftlab-env/lib/*/site-packages/drift*\n"
    script += f"pip install {shlex.quote(wheel)}\ndriftlab-env/bin/driftlab example wheel\n"
    shell(tmp_path, script, PYTHONPATH=sysconfig.get_path("purelib"), **offline)
    assert (tmp_path / "git/island/cover.tif").exists() and (tmp_path / "wheel/island/cover.tif").exists()


def test_a_command_that_nothing_runs_is_found_wherever_it_stands():
    text = "Use `driftlab\nrun --a`, not `snakemake --lint`.\n\n    b\n\n"
    text += "```\nc\n```\n```sh\nd # e\nmake test\n```\n"
    assert left_to_run(commands(text), mentions(text)) == ["b", "c", "d", "driftlab run --a"]


def test_what_is_left_to_others_is_run_there():
    assert "make docs" in IN_CI
    assert all(words in (ROOT / file).read_text("utf-8") for file, words in IN_OTHER_TESTS.values())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in TUTORIALS], ids=lambda page: page.name
)
def test_a_pages_python_is_run_by_a_test_or_is_part_of_an_example(page):
    tests = "".join(file.read_text("utf-8") for file in ROOT.glob("tests/**/test_*.py"))
    files = [
        file for pattern in ("*.py", "*.smk", "Snakefile") for file in ROOT.glob(f"examples/*/{pattern}")
    ]
    examples = "".join(file.read_text("utf-8") for file in files)
    for block in blocks(page, "python"):
        assert f'execute("docs/{page.name}"' in tests or block in examples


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
    run_here(tmp_path, {"experiments": experiments}, "experiments")
    monkeypatch.chdir(tmp_path)
    execute("docs/results.md")
    largest = [int(line.split()[2]) for line in capsys.readouterr().out.splitlines()]
    runs = pd.read_csv("results/experiments/forest/summary.csv")
    assert (runs.individuals / runs.richness <= largest).all() and (largest <= runs.individuals).all()


def test_the_manuals_notebook_loses_species_with_half_of_the_forest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = execute("docs/python.md")
    at_once = names["lost"].sel(after=0)
    assert (
        at_once.sel(future="one block") > at_once.sel(future="strips") > 5 and names["figure"].axes[0].lines
    )
