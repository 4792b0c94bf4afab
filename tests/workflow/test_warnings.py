"""The report's warnings and methods, with the steps run in this process, which writes no logs."""

import contextlib
import html
import re

import numpy as np
import pytest
from tests.driftlab.maps import making
from tests.workflow import browser
from tests.workflow.running import write

from driftlab.plan import reporting, stored
from driftlab.plan.status import Status
from driftlab.plan.steps import Plan
from driftlab.rules.functions import function_of
from driftlab.study.load import load

KERNEL = {"kind": "normal", "sigma": 1}
PLAIN = {
    "kind": "infinite",
    "area": {"kind": "rectangle", "width": 6, "height": 5},
    "cell_size": 10,
    "per_hectare": 200,
    "dispersal": KERNEL,
}
NOISE = {"kind": "noise", "width": 8, "height": 8, "coverage": 1}


def report(folder, experiment, **study):
    """The text of each section, after a run that draws nothing."""
    write(folder, {"backend": "cpu", "experiments": {"wood": {"speciation": 0.1} | experiment}} | study)
    with contextlib.chdir(folder):
        plan, options = Plan(load("study.yaml")), {"backend": "cpu", "memory_gb": None}
        steps = [step for step in plan.of_stages(plan.held) if step.rule != "plot_figure"]
        stored.bring_up_to_date(plan, steps, options, function_of)
        status = Status(plan, steps)
        status.ledger.perform(reporting.report(status, {}, []), function_of("write_report"), options)
    page = (folder / "results/report.html").read_text("utf-8")
    sections = re.findall(r'<section id="(.*?)">(.*?)</section>', page, re.DOTALL)
    return {name: html.unescape(re.sub("<.*?>", "", text)) for name, text in sections}


def test_a_warning_stays_while_its_result_does_and_goes_with_its_cause(tmp_path):
    doubtful = {"scenario": PLAIN | {"dispersal": KERNEL | {"sigma": 0.1, "rounding": "nearest"}}}
    assert report(tmp_path, doubtful)["warnings"].count("sigma is 0.1 cells") == 1
    made = (tmp_path / "results/experiments/wood/scenario.nc").stat().st_mtime_ns
    assert "sigma is 0.1 cells" in report(tmp_path, doubtful, title="Another")["warnings"]
    assert (tmp_path / "results/experiments/wood/scenario.nc").stat().st_mtime_ns == made
    assert "There were none" in report(tmp_path, {"scenario": PLAIN})["warnings"]


def test_the_report_says_what_was_read(tmp_path):
    (tmp_path / "map.csv").write_text("2,3\n4,5\n")
    found = report(tmp_path, {"scenario": {"kind": "map", "habitat": "map.csv", "dispersal": KERNEL}})
    assert re.search(r"What was read\s+map.csv .habitat.: 14 individuals", found["provenance"])


def test_the_multiscale_engine_is_owned_up_to(tmp_path):
    found = report(tmp_path, {"scenario": PLAIN, "engine": "multiscale"})
    assert found["warnings"].count("The multiscale engine is approximate") == 1
    assert "approximate multiscale" in found["methods"] and "Tyree" not in found["methods"]


def test_failed_checks_are_warned_of_and_open_and_passed_ones_are_folded(tmp_path):
    pond = {"scenario": {"kind": "non_spatial", "individuals": 50}, "speciation": 1, "replicates": 2}
    for richness, failed in (50, False), (10, True):
        results = [{"speciation": 1, "mean": richness, "sd": 1}]
        found = report(tmp_path, pond | {"published": {"source": "a guess", "richness": results}})
        assert list(found)[-1] == "self-checks" and ("Validation failed" in found["warnings"]) == failed
        seen = browser.look_at(tmp_path / "results/report.html", 360, tmp_path)
        assert ("Simulations compared with exact theory" in seen["text"]) == failed
        assert seen["sections"][-1] == "self-checks" and seen["unfoldedWidth"] <= 360


@pytest.mark.parametrize(
    ("experiment", "stated", "unstated"),
    [
        (
            {"scenario": PLAIN, "sweep": {"scenario.dispersal.sigma": [1, 2]}, "replicates": 3, "seed": 7},
            [
                "a normal kernel",
                "σ (10 m and 20 m)",
                "3 replicates of each setting",
                "60 individuals (seed 7)",
            ],
            ["σ of", "Clark"],
        ),
        (
            {
                "scenario": {
                    "kind": "map",
                    "habitat": "map.npy",
                    "dispersal": {"kind": "clark2dt", "shape": 2},
                },
                "history": [{"before": 5, "density": 2}],
                "sample": {"fraction": 0.5},
            },
            ["was map.npy", "shape 2 cells²", "Ecology 80", "Until 5 generations ago", "individuals (0.5)"],
            ["equilibrium"],
        ),
        (
            {
                "scenario": {"kind": "map", "habitat": NOISE, "dispersal": KERNEL},
                "sweep": {"scenario.habitat.coverage": [0.5, 1]},
                "protracted": {"min_age": 2},
            },
            ["a generated map of 8 × 8 cells.", "habitat cover (0.5 and 1)", "Ecology Letters 13"],
            ["% habitat"],
        ),
        (
            {
                "scenario": {"kind": "map", "habitat": {"file": "50.tif", "band": 1}, "dispersal": KERNEL},
                "sweep": {"scenario.edges": ["closed", "wrap"]},
            },
            ["band 1 of 50.tif", "Cells were 50 m wide.", "edges (closed and wrap)"],
            ["beyond the map", "joined"],
        ),
        (
            {
                "scenario": {"kind": "map", "dispersal": KERNEL},
                "sweep": {"scenario.habitat": ["50.tif", "80.tif"]},
            },
            ["given by a map"],
            ["Cells were"],
        ),
    ],
)
def test_the_methods_state_what_holds_for_the_whole_experiment(tmp_path, experiment, stated, unstated):
    np.save(tmp_path / "map.npy", np.full((4, 4), 2))
    for size in 50, 80:
        making.tiff(tmp_path / f"{size}.tif", np.full((4, 4), 2, np.uint8), making.transform(size))
    methods = report(tmp_path, experiment)["methods"]
    assert [each for each in stated + unstated if each in methods] == stated, methods
