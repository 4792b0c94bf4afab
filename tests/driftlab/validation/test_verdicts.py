import math

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from driftlab import InputError
from driftlab.figures import catalogue
from driftlab.runtime import artefacts, locations
from driftlab.study.load import load
from driftlab.study.model import Figures
from driftlab.study.validation import Published, Validation
from driftlab.validation import verdicts
from driftlab.validation.comparisons import Comparison, not_run, of_equals

SIGMA = "scenario.dispersal.sigma"


def test_the_false_alarm_rate_is_shared_among_the_rows_that_can_raise_one():
    comparisons = [
        *(Comparison("Ewens", "", 1, 1, 0.1, z, 9) for z in (2.57, -2.58, math.nan, 0, 0)),
        *(Comparison(verdicts.PLANTED, "", 1, 1, 0.1, z, 9) for z in (-9, 2, math.nan)),
        of_equals("", "", 3, 3, 9),
        of_equals("", "", 3, 4, 9),
        not_run("", ""),
    ]
    rows = verdicts.judged(verdicts.with_limit(pd.DataFrame(comparisons), 0.05))
    assert rows["limit"].tolist() == pytest.approx([2.5758] * 11, abs=1e-4)
    assert " ".join(rows["verdict"]) == "pass fail fail pass pass pass fail fail pass fail not run"


def test_published_results_pass_within_four_sd_of_the_mean_at_their_own_point(tmp_path, caplog):
    richness = np.array([[[10, 50], [20, 70]], [[12, 52], [22, 74]]])
    axes = {"replicate": [0, 1], "speciation": [1e-3, 1e-2], SIGMA: [2.0, 4.0]}
    summary = xr.Dataset({"richness": (list(axes), richness)}, axes)
    artefacts.write(summary, tmp_path / "forest.nc", artefacts.provenance("summary", {}))
    results = [
        {"speciation": "1e-3", "at": {SIGMA: 4}, "mean": 59, "sd": 2},
        {"speciation": 1e-2, "at": {SIGMA: "2e0"}, "mean": 16.9, "sd": 1},
    ]
    published = {"forest": Published(source=r"=Smith $\nonsense$", richness=results).model_dump()}
    netcdf, csv = tmp_path / "summary.nc", tmp_path / "summary.csv"
    verdicts.summarise([], Validation().model_dump(), [tmp_path / "forest.nc"], published, netcdf, csv)

    table = pd.read_csv(csv)
    assert table["observed"].tolist() == [51, 21]
    assert table["verdict"].tolist() == xr.load_dataset(netcdf)["verdict"].values.tolist() == ["pass", "fail"]
    assert table["source"][0].startswith("'=Smith")
    assert "richness at 0.01 is 21, against 16.9" in caplog.text
    catalogue.write("published_richness", tmp_path, [], [tmp_path / "figure.png"], Figures().model_dump())
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("result", "sweep", "message"),
    [
        ({"speciation": 0.2}, {}, r"richness.0.speciation: 0.2 is not simulated; use one of \[0.1\]"),
        ({"at": {"seed": 1}}, {}, "richness.0.at: .* remove it"),
        ({}, {"seed": [1, 2]}, "richness.0.at: .* as in {'seed': 1}"),
        ({"at": {"seed": 3}}, {"seed": [1, 2]}, "no point of the experiment's sweep"),
    ],
)
def test_a_published_result_that_is_not_simulated_is_refused_with_the_study(result, sweep, message):
    published = {"source": "Smith", "richness": {"speciation": 0.1, "mean": 3, "sd": 1} | result}
    scenario = {"kind": "non_spatial", "individuals": 9}
    experiment = {"scenario": scenario, "speciation": 0.1, "sweep": sweep, "published": published}
    with pytest.raises(InputError, match=message):
        load(changes={"experiments": {"a": experiment}})


def test_the_madingley_study_carries_the_published_rows(data):
    reference = pd.read_csv(data / "reference/madingley_published.csv").query("fraction <= 0.025")
    study = load(locations.DEFAULT_STUDY.with_name("madingley.yaml")).study
    carried = [
        (experiment.sample.fraction, result.speciation, result.mean, result.sd)
        for experiment in study.experiments.values()
        for result in experiment.published.richness
    ]
    columns = reference[["fraction", "speciation", "richness_mean", "richness_sd"]]
    assert np.array(sorted(carried)) == pytest.approx(
        np.array(sorted(columns.values.tolist())), abs=0, rel=1e-12
    )
