"""The accuracy stage, on the example of a user's own functions."""

import shutil

import pandas as pd
import xarray as xr
import yaml
from tests import cf
from tests.workflow.running import due, run, run_here

from driftlab.runtime import locations

COLUMNS = [
    "function",
    "dtype",
    "backend",
    "inputs",
    "max_ulp",
    "max_steps",
    "bound",
    "worst_input",
    "verdict",
]
FIGURES = ["edge_cases", "error_bounds", "error_distribution", "worst_cases"]
SUMMARY = "results/accuracy/summary.csv"


def test_the_example_then_a_fault_on_another_machine(tmp_path, caplog):
    shutil.copytree(locations.ROOT / "examples/own_function", tmp_path, dirs_exist_ok=True)
    study = {**yaml.safe_load((tmp_path / "study.yaml").read_text()), "backend": "cpu"}
    results = tmp_path / "results"
    run_here(tmp_path, study, "accuracy/summary.csv")
    table = pd.read_csv(tmp_path / SUMMARY)
    assert list(table.columns[:9]) == COLUMNS and len(table) == 8
    assert set(zip(table.backend, table.verdict, strict=True)) == {("cpu", "pass"), ("cuda", "not run")}
    assert table.max_ulp.dropna().between(0.5, 6).all()
    assert all(cf.claims(results).values())

    [machine] = (results / "accuracy/machines").iterdir()
    machine.rename(machine.with_stem("old-card"))
    del study["accuracy"]["own"]["softplus"], study["accuracy"]["own"]["naive_norm"]["range"]
    study["accuracy"].update(functions="exp", types="float32", edge_cases=True)
    (tmp_path / "data/reference").mkdir(parents=True)
    (tmp_path / "data/reference/cuda_worst_cases.csv").write_text(
        "function,dtype,library,input_hex,error_ulp\nexp,float32,$\\lib$,-0x1.8p+1,1.5\n"
    )
    run_here(tmp_path, {**study, "inputs": "data"}, "accuracy")
    assert "naive_norm in float32 on cpu fails" in caplog.text
    assert sorted(file.stem for file in (results / "figures/accuracy").glob("*.png")) == FIGURES

    summary = xr.load_dataset(results / "accuracy/summary.nc")
    rows = summary.drop_dims("ulp").to_dataframe()
    assert (rows.machine == "old-card").sum() == 8
    assert rows.function[rows.verdict == "fail"].tolist() == ["naive_norm"]
    [exp] = rows[(rows.function == "exp") & (rows.backend == "cpu")].itertuples()
    assert exp.inputs == 2**18 + 42 + 1 == summary.histogram[exp.Index].sum()
    assert xr.load_dataset(results / "accuracy/worst_cases.nc").error_ulp.values.tolist() == [1.5]
    assert due(tmp_path, None, "accuracy") == []


def test_a_missing_file_is_named(tmp_path):
    printed = run(tmp_path, {"accuracy": {"worst_cases": "gone.csv"}}, "accuracy", succeeds=False)
    assert "accuracy.worst_cases: there is no file gone.csv" in printed
