"""Snakemake's own commands, with plain `snakemake` in the folder that `driftlab init` wrote."""

import csv
import re
import shutil

import numpy as np
import pytest
import xarray as xr
from tests.workflow import warm
from tests.workflow.running import rules_run, steps_run, write

from driftlab.plan.steps import Plan
from driftlab.runtime import machine
from driftlab.runtime.locations import ROOT, SNAKEFILE
from driftlab.study.load import load

MAP = {"kind": "map", "habitat": "now.npy", "dispersal": {"kind": "normal", "sigma": 1}}
WOOD = {"scenario": MAP, "speciation": 0.05, "replicates": 2, "exports": "sites"}
WOOD["forecast"] = {"after": [0, 2], "futures": {"thin": {"density": 0.5}}}
STUDY = {"backend": "cpu", "figures": {"dpi": 30}, "experiments": {"wood": WOOD}}
CHAIN = ["generate_scenario", "simulate", "simulate_future", "count_species", "summarise_forecast"]
MAKE_MAP = """
rule make_map:
    input: "raw.npy"
    output: "made.npy"
    shadow: "minimal"
    run: __import__("shutil").copy(input[0], output[0])
"""


def snakemake(folder, *arguments, succeeds=True):
    status, output = warm.call(folder, "snakemake", *arguments)
    assert (status == 0) == succeeds, output
    return output


def started(folder, study):
    assert warm.call(folder, "driftlab", "init", folder)[0] == 0
    np.save(folder / "now.npy", np.full((4, 5), 4))
    write(folder, study)
    return folder


def results(folder):
    files = (path.relative_to(folder) for path in (folder / "results").rglob("[!.]*") if path.is_file())
    return {str(path) for path in files if path.parts[1] not in ("logs", ".steps")}


def edges(dot):
    labels = dict(re.findall(r'(\d+)\[label = "(\w+)', dot))
    return {(labels[a], labels[b]) for a, b in re.findall(r"(\d+) -> (\d+)", dot)}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = started(tmp_path_factory.mktemp("plain"), STUDY)
    # A job that started a Snakemake of its own would build a graph of its own.
    assert snakemake(folder).count("Building DAG") == 1
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    """A copy, whose files have new dates in no useful order."""
    return shutil.copytree(finished, tmp_path / "copy", copy_function=shutil.copyfile)


def test_the_summary_has_every_result_with_its_rule_and_a_copy_is_up_to_date(folder):
    lines = [line for line in snakemake(folder, "--summary").splitlines() if "\t" in line]
    rows = {row["output_file"]: row for row in csv.DictReader(lines, delimiter="\t")}
    assert {re.sub("/replicate-.*", "", each) for each in results(folder)} == set(rows) - {"results/.checked"}
    assert {(row["status"], row["plan"]) for row in rows.values()} == {("ok", "no update")}
    stems = "scenario", "community", "futures/thin/tally", "futures/counts", "forecast"
    assert [rows[f"results/experiments/wood/{stem}.nc"]["rule"] for stem in stems] == CHAIN


@pytest.mark.parametrize("flag", ["--dag", "--rulegraph"])
def test_the_graphs_show_the_chain(finished, flag):
    chain = [*CHAIN, "plot_figure", "write_report", "study"]
    assert set(zip(chain, chain[1:], strict=False)) <= edges(snakemake(finished, flag))


def test_the_manual_shows_the_default_studys_rules(tmp_path):
    found = {rule for edge in edges(snakemake(tmp_path, "-s", SNAKEFILE, "--rulegraph")) for rule in edge}
    assert found == set(re.findall(r">(\w+)</text>", (ROOT / "docs/images/rules.svg").read_text()))


def test_snakemakes_report_has_each_rules_time_and_credits_figures_to_theirs(finished, tmp_path):
    snakemake(finished, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert set(re.findall(r'"rule": "(\w+)", "runtime": [\d.]+', page)) >= {*CHAIN, "plot_figure"}
    assert set(re.findall(r'"job_properties": {"rule": "(\w+)"', page)) == {"plot_figure"}
    assert "The habitat on which the community lives" in page


def test_until_stops_after_that_rule(folder):
    write(folder, STUDY | {"experiments": {"wood": WOOD | {"seed": 1}}})
    assert steps_run(snakemake(folder, "--until", "generate_scenario")) == ["generate_scenario/wood"]


def test_forcerun_redoes_that_rule_and_all_after_it(folder):
    output = snakemake(folder, "results/experiments/wood/forecast.nc", "--forcerun", "simulate_future")
    assert {step.split("/")[0] for step in steps_run(output)} == set(CHAIN[2:])


def test_deleting_all_output_leaves_only_the_users_files(folder):
    (mine := folder / "results/experiments/wood/exports/sites/ordination.R").touch()
    assert "ordination.R was not written by" in snakemake(folder, "--delete-all-output", succeeds=False)
    mine.rename(folder / "results/ordination.R")
    snakemake(folder, "--delete-all-output")
    assert results(folder) == {"results/ordination.R"}


def test_other_shards_rerun_nothing_and_a_dropped_future_and_export_go(folder):
    plain = {key: WOOD[key] for key in ("scenario", "speciation", "replicates")}
    write(folder, STUDY | {"experiments": {"wood": plain | {"shards": 2}}})
    assert rules_run(snakemake(folder, "experiments")) == ["check_inputs", "experiments"]
    left = {each.split("/")[-1].split(".")[0] for each in results(folder)}
    assert left == {"scenario", "diversity", "community", "summary", "landscape", "report"}


def test_a_job_that_changes_no_result_hides_no_later_one_that_is_due(folder):
    (folder / "results/.checked").write_text("damaged")
    write(folder, STUDY | {"figures": {"dpi": 31}})
    assert {"check_inputs", "plot_figure"} <= set(rules_run(snakemake(folder, "--dry-run")))


def test_a_failed_job_keeps_its_folder_as_it_was(folder):
    (mine := folder / "results/experiments/wood/exports/sites/plots").mkdir()
    before, community = mine.stat().st_ino, folder / "results/experiments/wood/community.nc"
    community.write_bytes(bytes(community.stat().st_size))
    target = "results/experiments/wood/exports/sites"
    assert "cannot be read as netCDF" in snakemake(folder, "--force", target, succeeds=False)
    assert mine.stat().st_ino == before and not (folder / ".snakemake/backups").exists()


def test_a_map_that_a_rule_makes_is_waited_for_and_never_stale(tmp_path):
    wood = {"scenario": MAP | {"habitat": "made.npy"}, "speciation": 0.1}
    folder = started(tmp_path, {"backend": "cpu", "experiments": {"wood": wood}})
    (folder / "Snakefile").write_text((folder / "Snakefile").read_text() + MAKE_MAP)
    for deme in 2, 3:
        np.save(folder / "raw.npy", np.full((2, 2), deme))
        snakemake(folder, "experiments")
        assert xr.load_dataset(folder / "results/experiments/wood/summary.nc").individuals == 4 * deme
    # With no way to make the map, Snakemake would take the old scenario as it is.
    (folder / "raw.npy").unlink(), (folder / "made.npy").unlink()
    write(folder, {"backend": "cpu", "experiments": {"wood": wood | {"seed": 1}}})
    assert "the rule for made.npy lacks an input" in snakemake(folder, "experiments", succeeds=False)


def test_every_rule_names_the_files_of_its_steps(tmp_path, monkeypatch):
    """The study asks for each kind of result, so a new rule that lacks an input fails here."""
    futures = {"thin": {"density": 0.5}, "two": [{"density": 0.5}, {"at": 1, "density": 0.2}]}
    traced = {"events": "all", "genealogy": True, "exports": ["individuals", "richness_map"]}
    later = {"lineages": "results/experiments/traced/pauses/before-1.nc"}
    cleared = {"start_year": 2000, "generation_years": 10, "baseline": "trend"}
    cleared["futures"] = {"trend": {"clearing": {"hectares_a_year": 0.01}}}
    keys = {
        "wood": {"forecast": {"futures": futures, "zones": "now.npy", "community": True}, "shards": 2},
        "open": {"forecast": {}, "engine": "multiscale", "sample": {"mask": "now.npy"}},
        "planned": {"forecast": cleared | {"plans": {"park": {"action": "protect", "share": 0.5}}}},
        "traced": traced | {"pause_before": 1, "shards": 2, "analyses": ["octaves"]},
        "later": {"sample": later},
        "swept": {"loss": {"baseline": "now.npy"}, "sweep": {"community": [True, False]}},
        "fitted": {
            "observed": {"file": "plots.csv", "layout": "abundances"},
            "fit": {"parameters": {"speciation": [0.01, 0.1]}},
        },
        "drawn": {"posterior": "fitted", "replicates": 2, "forecast": {"futures": futures}},
    }
    experiments = {name: {"scenario": MAP, "speciation": 0.1} | each for name, each in keys.items()}
    experiments["solved"] = {"scenario": MAP, "richness": 3, "engine": "multiscale"}
    checks = dict.fromkeys(["validation", "accuracy", "benchmarks"], {})
    monkeypatch.chdir(started(tmp_path, {"backend": "cpu", "experiments": experiments, **checks}))
    plan, output = Plan(load("study.yaml"), machine.label("cpu")), snakemake(tmp_path, "all", "tune", "-n")
    jobs = re.findall(r"^(?:local)?rule (\w+):\n +input: (.*)\n +output: (.*)\n +log: (.*)", output, re.M)
    listed = {log: [set(re.findall(r"results/([^ ,]+)", each)) for each in files] for _, *files, log in jobs}
    for step in plan.leading_to(plan.staged()):
        inputs, outputs = listed[f"results/{step.log}"]
        assert inputs >= set(step.inputs) and outputs == set(step.outputs), step
    written = "".join(file.read_text() for file in ROOT.glob("workflow/rules/*.smk"))
    assert set(re.findall(r"^rule (\w+):", written, re.M)) <= {rule for rule, *_ in jobs}
