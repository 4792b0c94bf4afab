"""What the report says of types, edges and clearing."""

import numpy as np

import driftlab
from driftlab.figures.error_bars import ErrorBars
from driftlab.report import assumed, methods, parts
from driftlab.study.sweep import points

EAST = np.broadcast_to(np.arange(8) >= 4, (6, 8))
CLEARING = {"hectares_a_year": 2, "until": 2100, "risk": "random", "spare": ~EAST}
KEYS = {
    "scenario": {
        "kind": "map",
        "habitat": np.full((6, 8), 10),
        "dispersal": {"kind": "normal", "sigma": 1},
        "types": {"map": 1 + EAST},
        "edge_effect": {"depth": 1, "turnover": 2},
    },
    "speciation": 0.01,
    "replicates": 4,
    "forecast": {
        "start_year": 2020,
        "generation_years": 40,
        "years": [2020, 2100],
        "baseline": "usual",
        "futures": {"usual": {"clearing": CLEARING}},
    },
}


def test_the_type_that_is_cleared_leads_and_the_clearing_runs_out():
    tree = driftlab.run_experiment(**KEYS, backend="cpu")
    results = {name: tree[name].to_dataset() for name in ("forecast", "forecast_clearing")}
    part = parts.experiment("a", results, {}, ErrorBars())
    first, second = part.blocks[0].rows.to_dict("records")
    assert first["Individuals left"] == "0%" and second["Individuals left"] == "100%"
    assert first["Extinct"].startswith(first["Species today"])
    assert f"costs the most by the year 2100 in “{first['Type']}”" in part.findings[-1]
    assert "is gone by 2032" in part.findings[1]  # 24 cells, at 2 a year


def test_the_methods_state_them():
    scenario = KEYS["scenario"] | {"habitat": "forest.tif", "types": {"map": "high.tif", "breaks": [300]}}
    forecast = KEYS["forecast"] | {"futures": {"usual": {"clearing": CLEARING | {"spare": "parks.gpkg"}}}}
    (point,) = points(KEYS | {"scenario": scenario, "forecast": forecast})
    text = " ".join(methods.sentences(point.experiment, []))
    assert "within 1 m of non-habitat had its turnover multiplied by 2," in text
    assert "from high.tif, cut at 300, had a community of its own" in text
    assert "2 ha were cleared a year until 2100, never within parks.gpkg, evenly at random" in text
    assert not any("one rate everywhere" in line for line in assumed.listed([point.experiment]))
