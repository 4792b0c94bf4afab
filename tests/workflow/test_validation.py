import pandas as pd
import xarray as xr
from tests import cf
from tests.workflow.running import due, run, run_here, steps_run

from driftlab.validation import theory


def test_the_quick_suite_passes_catches_the_planted_faults_and_is_not_run_twice(tmp_path):
    run_here(tmp_path, {"backend": "cpu", "figures": {"dpi": 30}}, "validation")
    table = pd.read_csv(tmp_path / "results/validation/summary.csv")
    stored = xr.load_dataset(tmp_path / "results/validation/summary.nc")
    assert stored["verdict"].values.tolist() == table["verdict"].tolist()
    assert all(cf.claims(tmp_path / "results").values())
    on_gpu = table["check"] == "CPU and CUDA"
    assert set(table["verdict"][on_gpu]) == {"not run"}
    assert set(table["verdict"][~on_gpu]) == {"pass"}
    assert (table["check"] == "planted fault").sum() == 5
    figures = sorted(path.stem for path in (tmp_path / "results/figures/validation").glob("*.png"))
    assert figures == ["theory_curves", "verdicts"]
    assert due(tmp_path, None, "validation") == []


def test_published_results_alone_are_judged_and_drawn_before_a_fail_stops_the_run(tmp_path):
    mean, variance = theory.ewens_richness(200, 200, 0.1)
    results = [
        {"speciation": 0.1, "at": {"scenario.individuals": size}, "mean": mean, "sd": variance**0.5}
        for size in (200, 800)
    ]
    experiment = {
        "scenario": {"kind": "non_spatial"},
        "sweep": {"scenario.individuals": [200, 800]},
        "speciation": 0.1,
        "replicates": 3,
        "published": {"source": "Ewens 1972", "richness": results},
    }
    output = run(tmp_path, {"backend": "cpu", "experiments": {"ewens": experiment}}, succeeds=False)
    assert "judge_validation" in steps_run(output) and "check_engine" not in output
    assert pd.read_csv(tmp_path / "results/validation/summary.csv")["verdict"].tolist() == ["pass", "fail"]
    assert (tmp_path / "results/figures/validation/published_richness.png").exists()
    assert "1 pass, 1 fail" in (tmp_path / "results/report.html").read_text("utf-8")
    again = run(tmp_path, succeeds=False)
    assert steps_run(again) == []
    assert "validation failed in 1 of 2 checks" in output and "validation failed in 1 of 2 checks" in again
