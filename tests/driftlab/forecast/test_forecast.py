"""Forecasts against their stored communities, and what must hold of any forecast."""

import shutil

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.driftlab.maps import making
from tests.workflow.running import due, run_here

import driftlab
from driftkernels.coalescence import scenarios
from driftlab.community import communities
from driftlab.figures.error_bars import ErrorBars
from driftlab.forecast import descent, specks
from driftlab.forecast.summary import derived
from driftlab.report import forecast as report
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.validation import forecasts
from driftlab.validation.trial import Trial

NOW = np.random.default_rng(0).integers(0, 7, (6, 9))
WEST = NOW * (np.arange(9) < 4)
COUNTS = ["starting_richness", "individuals", "richness", "original_species"]


def keys(habitat=NOW, futures=None, edges="closed", backend="cpu", forecast={}, **more):  # noqa: B006
    scenario = {
        "kind": "map",
        "habitat": habitat,
        "dispersal": {"kind": "normal", "sigma": 0.7},
        "edges": edges,
    }
    futures = {"west": {"habitat": WEST}} if futures is None else futures
    forecast = {"after": [0, 1, 5, 20], "futures": futures, **forecast}
    return {
        "scenario": scenario,
        "speciation": [0.1, 0.01],
        "replicates": 3,
        "forecast": forecast,
        "backend": backend,
        **more,
    }


def counts(**changes):
    return driftlab.run_experiment(**keys(**changes))["forecast"].to_dataset()[COUNTS]


@pytest.mark.parametrize(
    "case", [forecasts.POND, forecasts.LAKE, *forecasts.ON_MAPS], ids=lambda case: case.name
)
def test_it_agrees_with_the_exact_chain_and_with_a_forward_simulation(case, backend):
    trial = Trial(case, 2000, 0, backend)
    found = [comparison for check in case.checks for comparison in check(trial)]
    assert max(abs(comparison.z) for comparison in found) < 4.3  # a false alarm in 1,000, over all cases


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.sampled_from(["closed", "wrap"]))
def test_species_only_go_and_less_habitat_has_no_more_and_the_maps_add_up(seed, edges):
    rng = np.random.default_rng(seed)
    now, other = rng.integers(0, 5, (2, 4, 5)) + (np.arange(5) == 0)
    less = rng.binomial(other, 0.6)
    less[:, 0] = 1
    futures = {
        "other": {"habitat": other},
        "less": {"habitat": less},
        "both": [{"habitat": less}, {"at": 3, "habitat": other}],
    }
    tree = driftlab.run_experiment(**keys(now, futures, edges, seed=seed))
    found, maps = tree["forecast"], tree["forecast_map"]
    assert (found.original_species.diff("after") <= 0).all()
    assert found.starting_richness.equals(tree["summary"].richness)
    at_once = found.original_species.sel(after=0)
    assert (at_once.sel(future="less") <= at_once.sel(future="other")).all()
    assert (at_once.sel(future="unchanged") == found.starting_richness).all()
    # Futures are one history until they part.
    assert (
        found.richness.sel(future="both", after=[0, 1]) == found.richness.sel(future="less", after=[0, 1])
    ).all()
    assert found.individuals.sel(future="both").values[0, 0].tolist() == [less.sum()] * 2 + [other.sum()] * 2
    np.testing.assert_allclose(maps.endemism.sum(["y", "x"]), found.starting_richness_mean, rtol=1e-5)
    np.testing.assert_allclose(maps.extinctions.sum(["y", "x"]), found.extinctions_mean, rtol=1e-5)


@pytest.mark.parametrize("mask", [None, np.arange(9) % 7 > 1], ids=["whole", "masked"])
def test_every_count_and_map_is_that_of_the_stored_communities(mask):
    zones = np.tile([0, 5, 5, 5, 5, 9, 9, 9, 9], (6, 1))
    sample = {} if mask is None else {"mask": np.tile(mask, (6, 1)).astype(int)}
    tree = driftlab.run_experiment(**keys(forecast={"zones": zones, "community": True}, sample=sample))
    later, found, by_zone = tree["forecast_community"], tree["forecast"], tree["forecast_zones"]
    ends = np.cumsum(later.records.values).reshape(later.records.shape)
    extinct = np.zeros(tree["forecast_map"].extinctions.shape)
    for run, (*_, start) in zip(np.ndindex(3, 2), communities(tree["community"]), strict=True):
        for moment in np.ndindex(2, 4):
            at = run + moment
            then = later.isel(record=slice(ends[at] - later.records.values[at], ends[at]))
            x, y, species, count = (then[name].values for name in ("x", "y", "species", "count"))
            for dataset, place, here, there in [
                (found, (), x >= 0, start.x >= 0),
                *(
                    (by_zone, (z,), zones[y, x] == zone, zones[start.y, start.x] == zone)
                    for z, zone in enumerate([5, 9])
                ),
            ]:
                present, first = set(species[here]), set(start.species[there])
                assert dataset.starting_richness.values[run + place] == len(first)
                expected = [count[here].sum(), len(present), len(present & first)]
                assert [dataset[name].values[at + place] for name in COUNTS[1:]] == expected
            for gone in set(start.species) - set(species):
                its = start.species == gone
                extinct[(run[1], *moment)][start.y[its], start.x[its]] += (
                    start.individuals[its] / start.individuals[its].sum() / 3
                )
    np.testing.assert_allclose(tree["forecast_map"].extinctions, extinct, atol=1e-6)
    assert found.attrs["scope"] == ("landscape" if mask is None else "local")
    assert ("local" in found.extinctions.long_name) == (mask is not None)
    saved = (
        found.original_species.sel(future="unchanged") - found.original_species.sel(future="west")
    ).values
    pair = found.sel(future="unchanged", against="west")
    reach = 4.302653 * saved.std(axis=0, ddof=1) / 3**0.5  # Student's t for 2 degrees of freedom
    np.testing.assert_allclose(
        [pair.saved_low, pair.saved_high], [saved.mean(0) - reach, saved.mean(0) + reach], atol=1e-4
    )
    np.testing.assert_allclose(found.excess_extinctions.sel(future="west"), saved)


@pytest.mark.parametrize("edges", ["closed", "infinite"])
def test_no_back_end_shard_piece_or_further_time_changes_a_count(edges, backend, monkeypatch):
    expected = counts(edges=edges)
    xr.testing.assert_equal(counts(edges=edges, backend=backend, shards=3), expected)
    monkeypatch.setattr(descent, "AT_ONCE", {"cpu": 150, "cuda": 150})
    more = counts(edges=edges, backend=backend, replicates=4, forecast={"after": [0, 0.3, 1, 5, 20, 21]})
    xr.testing.assert_equal(more.sel(replicate=expected.replicate, after=expected.after), expected)


@pytest.mark.gpu
def test_a_large_forecast_has_equal_bits_on_both_back_ends():
    habitat = np.random.default_rng(1).integers(0, 30, (200, 200))
    futures = {"thinned": [{"habitat": habitat // 3}, {"at": 2, "habitat": habitat}]}
    with scenarios.by_rejection():
        xr.testing.assert_equal(
            *(counts(habitat=habitat, futures=futures, backend=each) for each in ("cpu", "cuda"))
        )


def test_a_gradual_future_loses_its_habitat_along_a_line():
    futures = {"slow": {"at": 20, "steps": 4, "habitat": np.full((6, 9), 2)}}
    found = counts(habitat=np.full((6, 9), 10), futures=futures, forecast={"after": [0, 5, 10, 20]})
    assert found.individuals.sel(future="slow").values[0, 0].tolist() == [540, 432, 324, 108]


def study(**changes):
    experiment = keys("now.tif", {"Clear = all $x$": {"habitat": "west.tif"}}, **changes)
    return {"backend": experiment.pop("backend"), "figures": {"dpi": 30}, "experiments": {"wood": experiment}}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    (
        making.tiff(folder / "now.tif", NOW.astype(np.uint8)),
        making.tiff(folder / "west.tif", WEST.astype(np.uint8)),
    )
    run_here(folder, study(forecast={"generation_years": 25, "zones": "now.tif"}), "forecast")
    return folder


def test_the_geotiff_lies_on_the_users_grid_and_the_figures_name_the_futures(finished):
    rasterio = pytest.importorskip("rasterio")
    tree = driftlab.open_results(finished / "results")["experiments/wood"]
    with rasterio.open(finished / "results/experiments/wood/forecast_map.tif") as raster:
        assert (raster.crs, raster.transform[:6]) == (making.UTM, making.transform())
        band = raster.descriptions.index("extinctions, Clear = all $x$, after 5 generations, speciation 0.01")
        np.testing.assert_array_equal(raster.read(band + 1), tree["forecast_map"].extinctions[1, 1, 2])
    axes = driftlab.plot.forecast(tree, dpi=30).axes[0]
    assert [line.get_label() for line in axes.lines] == ["unchanged", r"Clear = all \$x\$"]
    assert axes.lines[0].get_xdata().tolist() == [0, 25, 125, 500]
    assert "after 500 years" in report.in_words(tree["forecast"].to_dataset(), ErrorBars())[0]


def test_a_new_future_or_time_leaves_the_start_alone(finished, tmp_path):
    folder, forecast = (
        shutil.copytree(finished, tmp_path / "copy"),
        {"generation_years": 25, "zones": "now.tif"},
    )
    more = study(forecast=forecast)
    more["experiments"]["wood"]["forecast"]["futures"]["thin"] = {"density": 0.5}
    assert [name for name in due(folder, more, "forecast") if "simulate" in name] == [
        "simulate_future/wood/thin/tally"
    ]
    assert "simulate/wood" not in due(folder, study(forecast=forecast | {"after": [0, 7]}), "forecast")


def test_a_killed_future_goes_on_from_its_checkpoint(finished, tmp_path, monkeypatch, caplog):
    folder = shutil.copytree(finished, tmp_path / "copy")
    tally = folder / "results/experiments/wood/futures/unchanged/tally.nc"
    expected, save, saves = xr.load_dataset(tally), Checkpoints.__call__, []
    tally.unlink()

    def dying(*arguments):
        saves.append(save(*arguments))
        if len(saves) == 3:
            raise KeyboardInterrupt

    monkeypatch.setenv("DRIFTLAB_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("driftlab.simulation.checkpoints.MOST_OVERHEAD", np.inf)
    monkeypatch.setattr(Checkpoints, "__call__", dying)
    with pytest.raises(KeyboardInterrupt):
        run_here(folder, None, "experiments/wood/futures/unchanged/tally.nc")
    run_here(folder, None, "experiments/wood/futures/unchanged/tally.nc")
    assert "resuming from the checkpoint" in caplog.text
    xr.testing.assert_equal(xr.load_dataset(tally), expected)


def test_a_sweep_is_a_dimension_before_the_futures():
    key = "forecast.futures.thin.density"
    tree = driftlab.run_experiment(**keys(futures={"thin": {"density": 1}}, sweep={key: [0.5, 1]}))
    found = tree["forecast"]
    assert found.extinctions.dims == ("replicate", "speciation", key, "future", "after")
    assert tree["forecast_map"].extinctions.dims == ("speciation", key, "future", "after", "y", "x")
    assert not found.excess_extinctions.sel({key: 1}).any() and found.excess_extinctions.sel({key: 0.5}).any()


def test_isolated_specks_are_warned_of_unless_they_are_left_out(caplog):
    habitat = np.zeros((12, 40), int)
    habitat[:, :12], habitat[::6, 20::6] = 10, 2
    plain = keys(habitat, {}, speciation=1e-3, forecast={"after": 0})
    plain["scenario"]["smallest_patch"] = 0
    found = driftlab.run_experiment(**plain)["forecast"].to_dataset()
    assert found.speck_species.min() >= 8 and "`smallest_patch`" in caplog.text and "clark2dt" in caplog.text
    plain["scenario"]["smallest_patch"] = 3
    assert specks.warning(driftlab.run_experiment(**plain)["forecast"].to_dataset()) is None


def test_half_of_the_excess_is_placed_between_the_times_and_the_report_says_so():
    lost = np.array([[0, 0, 0, 0], [0, 2, 8, 10], [6, 8, 10, 9], [0, 0, 0, 0]])
    coordinates = {
        "speciation": [0.1],
        "future": ["unchanged", "slow", "sudden", "same"],
        "after": [0, 3, 15, 99],
    }
    left = ("replicate", "speciation", "future", "after"), np.stack([[20 - lost]] * 2)
    runs = xr.Dataset(dict.fromkeys(COUNTS[1:], left), coordinates, {"swept": "[]"})
    found = derived(runs.assign(starting_richness=(("replicate", "speciation"), [[20], [20]])), False)
    np.testing.assert_allclose(found.half_excess_after, [[np.nan, 7, 0, np.nan]])
    assert report.in_words(found.assign_coords(years=10 * found.after), ErrorBars()) == [
        "The future “slow” costs 10.0 of today's 20.0 species after 990 years. Half of the highest cost is "
        "paid within 70 years, and more may follow the last time.",
        "The future “sudden” costs 10.0 of today's 20.0 species after 150 years, and 9.0 after 990 years. "
        "Half of the highest cost is paid at once.",
        "The future “same” made no difference in any replicate after 990 years.",
        "Against “sudden”, “slow” saves 6.0 species after 30 years, and costs 1.0 species after 990 years.",
        "Against “sudden”, “same” saves 10.0 species after 150 years, and 9.0 after 990 years.",
        "Against “slow”, “same” saves 10.0 species after 990 years.",
        "If nothing changes, 0.0 of today's 20.0 species are extinct after 990 years.",
    ]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"sample": {"fraction": 0.5}}, "needs every individual"),
        ({"futures": {"Unchanged": {"density": 2}}}, "every forecast has already"),
        ({"futures": {"a": [{"at": 2, "density": 2}, {"at": 1, "density": 3}]}}, "`at` must increase"),
        ({"futures": {"a": {"at": 500, "density": 2}}}, "generations, not years"),
        ({"futures": {"a": {"individuals": 5}}}, "no key of a map scenario"),
        ({"futures": {"a": {"habitatt": WEST}}}, "did you mean `habitat`"),
        ({"futures": {"a": {"habitat": "gone.tif"}}}, "forecast.futures.a: gone.tif"),
        ({"futures": {"a": {"density": 2, "out_of_deme": "abort"}}}, "goes in the future's stage"),
        ({"sweep": {"forecast.after": [[1], [2]]}}, "sets a dimension"),
    ],
)
def test_a_mistake_is_named(changes, words):
    with pytest.raises(driftlab.InputError, match=words):
        driftlab.run_experiment(**keys(**changes))
