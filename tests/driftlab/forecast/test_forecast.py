"""Forecasts against their stored communities, and what must hold of any forecast."""

import re
import shutil
from fractions import Fraction

import numpy as np
import pandas as pd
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
CALENDAR = {"start_year": 2020, "generation_years": 30}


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
    np.testing.assert_allclose(
        maps.excess_extinctions.sum(["y", "x"]), found.excess_extinctions_mean, atol=1e-4
    )
    assert not maps.excess_extinctions.sel(future="unchanged").any()
    assert (maps.extinctions >= 0).all() and not maps.extinctions.values[..., now == 0].any()


@pytest.mark.parametrize("mask", [None, np.arange(9) % 7 > 1], ids=["whole", "masked"])
def test_every_count_is_that_of_the_stored_communities(mask):
    zones = np.tile([0, 5, 5, 5, 5, 9, 9, 9, 9], (6, 1))
    sample = {} if mask is None else {"mask": np.tile(mask, (6, 1)).astype(int)}
    tree = driftlab.run_experiment(**keys(forecast={"zones": zones, "community": True}, sample=sample))
    later, found, by_zone = tree["forecast_community"], tree["forecast"], tree["forecast_zones"]
    ends = np.cumsum(later.records.values).reshape(later.records.shape)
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
                left = [
                    Fraction(count[here & (species == each)].sum())
                    / start.individuals[there & (start.species == each)].sum()
                    for each in first
                ]
                assert dataset.declined.values[at + place].tolist() == [
                    sum(1 - share >= Fraction(decline) for share in left) for decline in ("0.3", "0.5", "0.8")
                ]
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
        for name in "extinctions", "excess extinctions":
            band = raster.descriptions.index(f"{name}, Clear = all $x$, after 125 years, speciation 0.01")
            np.testing.assert_array_equal(
                raster.read(band + 1), tree["forecast_map"][name.replace(" ", "_")][1, 1, 2]
            )
    axes = driftlab.plot.forecast(tree, dpi=30).axes[0]
    assert [line.get_label() for line in axes.lines] == ["unchanged", r"Clear = all \$x\$"]
    assert axes.lines[0].get_xdata().tolist() == [0, 25, 125, 500]
    assert re.search(
        "at once|after [0-9]+ years", report.in_words(tree["forecast"].to_dataset(), ErrorBars())[0]
    )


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


def test_settings_whose_generations_differ_share_the_answers_columns():
    swept = keys(forecast=CALENDAR, speciation=0.1, sweep={"forecast.generation_years": [10, 20]})
    rows = report.answer(driftlab.run_experiment(**swept)["forecast"].to_dataset(), ErrorBars()).rows
    assert len(rows) == 4 and rows.notna().all(axis=None) and "Extinct after 20 generations" in rows


def test_isolated_specks_are_warned_of_unless_they_are_left_out(caplog):
    habitat = np.zeros((12, 40), int)
    habitat[:, :12], habitat[::6, 20::6] = 10, 2
    plain = keys(habitat, {}, speciation=1e-3, forecast={"after": 0})
    plain["scenario"]["smallest_patch"] = 0
    found = driftlab.run_experiment(**plain)["forecast"].to_dataset()
    assert found.speck_species.min() >= 8 and "`smallest_patch`" in caplog.text and "clark2dt" in caplog.text
    plain["scenario"]["smallest_patch"] = 3
    assert specks.warning(driftlab.run_experiment(**plain)["forecast"].to_dataset()) is None


def test_calendar_years_are_generations_from_the_start_and_name_the_results(tmp_path):
    futures = {"thin": {"year": 2030, "density": 0.5}, "thinner": [{"year": 2030, "density": 0.2}]}
    dated = keys(forecast=CALENDAR | {"years": [2100, 2020, 2030], "baseline": "thinner"}, futures=futures)
    del dated["forecast"]["after"]
    with pytest.raises(driftlab.InputError, match="each `generation_years` has other times"):
        driftlab.run_experiment(**dated, sweep={"forecast.generation_years": [20, 30]})
    making.tiff(tmp_path / "now.tif", NOW.astype(np.uint8))
    dated["scenario"]["habitat"] = dated["forecast"]["zones"] = "now.tif"
    run_here(
        tmp_path, {"backend": dated.pop("backend"), "figures": {"dpi": 30}, "experiments": {"wood": dated}}
    )
    tree = driftlab.open_results(tmp_path / "results")["experiments/wood"]
    futures = {"thin": {"at": 1 / 3, "density": 0.5}, "thinner": {"at": 1 / 3, "density": 0.2}}
    expected = counts(futures=futures, forecast={"after": [0, 1 / 3, 8 / 3]})
    for name in COUNTS:
        np.testing.assert_array_equal(tree["forecast"][name], expected[name])
    for stem in "forecast", "forecast_zones":
        found, rows = tree[stem], pd.read_csv(tmp_path / f"results/experiments/wood/{stem}.csv")
        assert (found.year.values.tolist(), found.attrs["baseline"]) == ([2020, 2030, 2100], "thinner")
        assert set(rows["year"]) == {2020, 2030, 2100} and len(rows) == found.extinctions_mean.size
        saved = found.extinctions_mean.sel(future="thinner") - found.extinctions_mean
        np.testing.assert_allclose(
            rows["saved_mean"], saved.transpose(*found.extinctions_mean.dims).values.ravel(), atol=1e-4
        )
        np.testing.assert_allclose(
            rows["declined_80_mean"], found.declined_mean.sel(decline=0.8).values.ravel(), atol=1e-4
        )
    axes = driftlab.plot.forecast_differences(tree, dpi=30).axes[0]
    assert {label.get_text() for label in axes.get_xticklabels()} == {"2020", "2030", "2100"}
    assert "against “thinner”" in axes.get_ylabel()


def invented():
    lost = np.array([[0, 0, 0, 1], [0, 2, 8, 11], [6, 8, 10, 10], [0, 0, 0, 1]])
    coordinates = {
        "speciation": [0.1],
        "future": ["unchanged", "slow", "sudden", "same"],
        "after": [0, 3, 15, 99],
        "decline": [0.5],
    }
    dims, left = ("replicate", "speciation", "future", "after"), np.stack([[20 - lost]] * 2)
    runs = xr.Dataset(dict.fromkeys(COUNTS[1:], (dims, left)), coordinates, {"swept": "[]"})
    runs["declined"] = (22 - runs.original_species).expand_dims(decline=[0.5], axis=-1)
    found = derived(runs.assign(starting_richness=(("replicate", "speciation"), [[20], [20]])), False)
    return found.assign_coords(years=10 * found.after)


def test_half_of_the_excess_is_placed_between_the_times():
    np.testing.assert_allclose(invented().half_excess_after, [[np.nan, 7, 0, np.nan]])


def test_the_answer_is_one_sentence_and_a_table_against_the_baseline():
    found, bars = invented(), ErrorBars()
    assert report.in_words(found, bars) == [
        "Of today's 20.0 species, 1.0 are extinct after 990 years if nothing changes; the other futures lose "
        "0.0 to 10.0 more."
    ]
    assert report.in_words(found.isel(after=[0], future=[0, 2]), bars) == [
        "Of today's 20.0 species, none are extinct at once if nothing changes; “sudden” loses 6.0."
    ]
    found = found.assign_coords(year=2000 + found.years).assign_attrs(baseline="sudden")
    opening = (
        "Of today's 20.0 species, 10.0 are extinct by the year 2990 in “sudden”, against 1.0 if nothing "
        "changes; "
    )
    assert report.in_words(found, bars) == [
        opening + "the other futures range from saving 9.0 to losing 1.0 more."
    ]
    assert report.in_words(found.drop_sel(future="same"), bars) == [opening + "“slow” loses 1.0 more."]
    assert report.answer(found, bars).rows.to_dict("list") == {
        "Future": ["sudden", "slow", "same", "unchanged"],
        "Extinct at once": ["6.0", "0.0", "0.0", "0.0"],
        "Extinct by the year 2990": ["10.0", "11.0", "1.0", "1.0"],
        "Saved against “sudden” by the year 2990": ["baseline", "−1.0", "9.0", "9.0"],
        "Halved or gone by the year 2990": ["12.0", "13.0", "3.0", "3.0"],
    }
    assert report.remarks(found, bars) == ["The lead of “same” over the next best, “slow”, is 10.0."]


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
        ({"forecast": {"baseline": "east"}}, "choose one of `unchanged`, `west`"),
        ({"forecast": {"start_year": 2020}}, "add `generation_years`"),
        ({"forecast": CALENDAR | {"years": [2020, 2050]}}, "in place of `after`"),
        ({"futures": {"a": {"year": 2030, "density": 2}}}, "add `start_year`"),
        ({"forecast": CALENDAR, "futures": {"a": {"year": 30, "density": 2}}}, "before the `start_year`"),
        ({"forecast": CALENDAR, "futures": {"a": {"year": 2030, "at": 1}}}, "in place of `at`"),
        ({"forecast": CALENDAR, "futures": {"a": [{"year": 2040}, {"year": 2030}]}}, "`year` must increase"),
        ({"forecast": CALENDAR, "sweep": {"forecast.start_year": [1, 2]}}, "sets a dimension"),
        ({"sweep": {"forecast.after": [[1], [2]]}}, "sets a dimension"),
    ],
)
def test_a_mistake_is_named(changes, words):
    with pytest.raises(driftlab.InputError, match=words):
        driftlab.run_experiment(**keys(**changes))
