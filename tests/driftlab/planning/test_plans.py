"""From a study with plans to its results, its files for a GIS and its report."""

import numpy as np
import pytest
import xarray as xr
from tests.driftlab.figures.legible import collisions, texts_of
from tests.driftlab.maps import making

import driftlab
from driftlab.figures.error_bars import ErrorBars
from driftlab.report import parts, plans
from driftlab.simulation.replicates import intervals

TODAY = np.full((8, 12), 20, np.uint8)
WEST = TODAY * (np.arange(12) < 2)
KERNEL = {"kind": "normal", "sigma": 0.5}
SQUARES = [(row, column) for row in range(0, 8, 2) for column in range(0, 12, 2)]
PRICES = np.random.default_rng(0).lognormal(0, 1, len(SQUARES))


def keys(today, later, plan, **more):
    forecast = {"after": [0, 5], "baseline": "cleared", "futures": {"cleared": {"habitat": later}}}
    return {
        "scenario": {"kind": "map", "habitat": today, "dispersal": KERNEL},
        "speciation": 0.01,
        "replicates": 4,
        "backend": "cpu",
        "forecast": forecast | {"plans": {"best": {"action": "protect", "share": 0.3, **plan}}},
    } | more


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The polygons are in degrees, and have columns with the names of ours and of a GeoPackage's own."""
    folder = tmp_path_factory.mktemp("plans")
    making.tiff(folder / "today.tif", TODAY.astype(float))
    making.tiff(folder / "later.tif", WEST.astype(float))
    boxes = [making.box(30 * x, 30 * y, 30 * x + 60, 30 * y + 60) for y, x in SQUARES]
    columns = {"cost": PRICES, "fid": ["=é"] * 24, "park": np.arange(24) == 5, "town": np.arange(24) == 9}
    shapes = [making.moved(box, "EPSG:4326") for box in boxes]
    making.polygons(folder / "units.shp", shapes, "EPSG:4326", **columns)
    plan = {"units": str(folder / "units.shp"), "cost": {"attribute": "cost"}}
    plan |= {"locked_in": {"attribute": "park"}, "locked_out": {"attribute": "town"}}
    today, later = ({"file": str(folder / f"{name}.tif"), "values": "counts"} for name in ("today", "later"))
    tree = driftlab.run_experiment(**keys(today, later, plan), results=folder / "results")
    return tree, folder / "results/experiments/experiment"


def test_the_plan_is_the_future_that_was_simulated(planned):
    tree = planned[0]
    plan = tree["plans"].to_dataset().sel(plan="best")
    chosen = plan["chosen"].values > 0
    taken = chosen[::2, ::2].ravel()
    assert plan["cost"] == pytest.approx(PRICES[taken].sum()) and plan["cost"] <= 0.3 * PRICES.sum()
    assert taken[5] and not taken[9] and (plan["reference_cost"] <= plan["budget"]).all()
    assert (tree["forecast_habitat"]["individuals"].sel(future="best") == np.where(chosen, TODAY, WEST)).all()
    left = tree["forecast"]["original_species"]
    assert (plan["saved"] == left.sel(future="best") - left.sel(future="cleared")).all()
    assert (
        plan["lead"].sel(reference="random") == left.sel(future="best") - left.sel(future="best (random)")
    ).all()


def test_a_gis_gets_the_same_plan_with_the_users_columns(planned):
    rasterio, raw = pytest.importorskip("rasterio"), pytest.importorskip("pyogrio.raw")
    plan = planned[0]["plans"].to_dataset().squeeze(["plan", "speciation"])
    with rasterio.open(planned[1] / "plans/best.tif") as file:
        assert file.descriptions == ("chosen", "rank", "worth") and file.transform[:6] == making.transform()
        np.testing.assert_allclose(file.read(), [plan[name] for name in file.descriptions])
    meta, _, _, values = raw.read(planned[1] / "plans/best.gpkg")
    columns = dict(zip(meta["fields"], values, strict=True))
    assert meta["crs"] == "EPSG:4326" and set(columns["fid"]) == {"=é"}
    assert columns["cost"] == pytest.approx(PRICES) and columns["plan_cost"] == pytest.approx(PRICES)
    assert columns["chosen"].tolist() == plan["chosen"].values[::2, ::2].ravel().tolist()


def test_the_answer_leads_with_the_plan_and_keeps_references_out_of_other_tables(planned):
    results = {name: planned[0][name].to_dataset() for name in ("plans", "forecast")}
    part = parts.experiment("a", results, {}, ErrorBars())
    assert part.findings[0].startswith("The plan “best” protects")
    assert part.answers[1].rows["Future"].tolist() == ["cleared", "best", "unchanged"]
    assert not collisions(texts_of(driftlab.plot.plans(planned[0])))


def test_the_answer_says_when_the_plan_does_no_better(planned):
    found = planned[0]["plans"].to_dataset()
    leads = xr.DataArray([[3, -3, -5], [3, 3, -5], [3, -2, -5], [3, 4, -5]], dims=("replicate", "reference"))
    lead = (0 * found["lead"] + leads).transpose(*found["lead"].dims)
    (words,) = plans.in_words(found.assign(lead=lead, **intervals("lead", "", lead)), ErrorBars())
    assert "does worse than one block (by 5.0)" in words and "random" not in words
    assert "does no better than the cheapest units" in words
    (words,) = plans.in_words(found.assign(lead=lead + 9, **intervals("lead", "", lead + 9)), ErrorBars())
    assert "saves 4.0 more than the best of its references, one block" in words


def test_a_sweep_with_several_speciation_values():
    sweep = {"forecast.plans.best.share": [0.2, 0.6]}
    found = keys(TODAY, WEST, {"units": {"size": 2}}, speciation=[0.01, 0.05], sweep=sweep, replicates=2)
    plan = driftlab.run_experiment(**found)["plans"].to_dataset().sel(plan="best")
    assert plan["chosen"].sum(["y", "x"]).values.tolist() == [16, 48]
    assert (plan["expected"].diff("speciation") > 0).all()


def test_a_posterior_shares_one_plan():
    draws = {"scenario.dispersal.sigma": [0.5, 1.5]}
    tree = driftlab.run_experiment(**keys(TODAY, WEST, {"units": {"size": 2}}, posterior=draws, replicates=2))
    individuals = tree["forecast"]["individuals"].sel(future="best")
    assert (individuals == WEST.sum() + 20 * tree["plans"]["chosen"].sum()).all()


def test_protected_land_keeps_todays_density_where_the_baseline_is_thinned():
    settings = keys(TODAY, TODAY, {})
    settings["forecast"]["futures"] = {"cleared": {"density": 0.25}}
    tree = driftlab.run_experiment(**settings)
    chosen = tree["plans"]["chosen"].sel(plan="best").values > 0
    assert chosen.sum() == int(0.3 * TODAY.size) and (tree["plans"]["expected"] > 0).all()
    assert (tree["forecast_habitat"]["individuals"].sel(future="best") == np.where(chosen, 20, 5)).all()
