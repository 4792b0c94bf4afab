"""A future's landscapes with clearing and plans, against maps made by hand."""

import itertools

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.driftlab.maps.making import tiff
from tests.driftlab.scenario.test_scenery import EDGE, HEIGHTS, blobs, edge_of, experiment

from driftlab.forecast.stages import generate_stages
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.scenario import scenario_file
from driftlab.scenario.clearing import generate_clearing
from driftlab.scenario.clearing_file import gone_by
from driftlab.scenario.preparation import generate_scenario
from driftlab.scenario.variation import in_replicate
from driftlab.study.clearing import spells
from driftlab.study.forecast import Forecast
from driftlab.study.moments import MOST_BETWEEN, moments

CALENDAR = {"start_year": 2020, "generation_years": 25, "years": [2020, 2050, 2100, 2500]}
WEST = np.broadcast_to(np.arange(48) < 22, (60, 48))


def stages_of(folder, habitat, forecast, future, **scenario):
    """The start, and each stage. A plan chooses the west."""
    planned = experiment(
        habitat, {"forecast": CALENDAR | forecast, "replicates": 3}, smallest_patch=0, **scenario
    )
    start, followed, more = folder / "scenario.nc", planned.forecast.followed_by(future), {}
    generate_scenario(planned, None, "", start)
    if spells(planned.forecast, followed):
        more["clearing"] = folder / "clearing.nc"
        generate_clearing(start=start, experiment=planned, future=followed, path=more["clearing"])
    if followed != future:
        more["land"] = folder / "units.nc", folder / "chosen.nc"
        tables = {"units": {"place": (("y", "x"), WEST - 1)}, "chosen": {"chosen": ("unit", [1])}}
        for (kind, variables), path in zip(tables.items(), more["land"], strict=True):
            artefacts.write(xr.Dataset(variables), path, artefacts.provenance(kind, {}))
    paths = [folder / f"{at}.nc" for at in range(len(moments(planned.forecast, future)))]
    generate_stages(start, planned, future, paths, **more)
    return scenario_file.read(start), [scenario_file.read(path) for path in paths]


def trees_by_hand(habitat):
    return 45 * (habitat > 0) * np.where(edge_of(habitat, 100, 30), 0.6, 1)


def in_blocks(values):
    return values.reshape(15, 4, 12, 4).sum(axis=(1, 3))


@pytest.fixture
def forest(tmp_path):
    return {"file": tiff(tmp_path / "forest.tif", blobs(1)), "per_hectare": 500}


@pytest.mark.parametrize("future", ["as usual", "park"])
def test_each_replicate_has_the_edges_and_guilds_of_its_own_clearing(tmp_path, forest, future):
    forecast = {
        "futures": {"as usual": {"clearing": {"hectares_a_year": 1, "until": 2100, "risk": "random"}}},
        "baseline": "as usual",
        "plans": {"park": {"action": "protect", "share": 0.5}},
    }
    types = {"map": tiff(tmp_path / "heights.tif", HEIGHTS), "breaks": [400]}
    start, stages = stages_of(
        tmp_path, forest, forecast, future, grid={"cell_size": 120}, edge_effect=EDGE, types=types
    )
    years = [2020 + 25 * stage.periods[0].start for stage in stages]
    assert years == pytest.approx([2050, 2075, 2100])
    for replicate in range(3):
        for stage, gone in zip(stages, gone_by(tmp_path / "clearing.nc", replicate, years), strict=True):
            left = blobs(1) * (~gone | (WEST & (future == "park")))
            period, trees = in_replicate(stage, replicate, start).periods[0], trees_by_hand(left)
            assert (period.guilds.toarray()[0] == in_blocks(trees * (HEIGHTS < 400)).ravel()).all()
            assert (period.landscape.demes == in_blocks(trees)).all()
            deaths = in_blocks(trees * (1 + edge_of(left, 100, 30)))
            assert period.landscape.demes * period.landscape.turnover == pytest.approx(deaths)


def test_clearing_takes_the_stated_hectares_and_no_guild_gains_by_rounding(tmp_path, forest):
    later = {"year": 2050, "clearing": {"hectares_a_year": 0.5}}
    forecast = {"futures": {"halved": [{"clearing": {"hectares_a_year": 1, "until": 2100}}, later]}}
    types = {"map": tiff(tmp_path / "heights.tif", HEIGHTS), "breaks": [300, 600], "generalists": 0.3}
    start, stages = stages_of(tmp_path, forest, forecast, "halved", grid={"cell_size": 70}, types=types)
    for replicate in range(3):
        guilds = [
            start.periods[0].guilds,
            *(in_replicate(each, replicate, start).periods[0].guilds for each in stages),
        ]
        assert all((new - old).max() == 0 for old, new in itertools.pairwise(guilds))
        assert [(guilds[0] - each).sum() / 500 for each in guilds[1:]] == pytest.approx(
            [30, 42.5, 55], abs=0.15
        )


def test_a_clearing_may_exhaust_the_habitat(tmp_path, forest):
    forecast = {"futures": {"all": {"clearing": {"hectares_a_year": 4, "until": 2100}}}}
    _, stages = stages_of(tmp_path, forest, forecast, "all", edge_effect=EDGE)
    assert stages[0].landscape.demes.any()
    assert not stages[-1].landscape.demes.any() and not stages[-1].periods[0].variation


def test_restoring_adds_to_any_baseline_from_the_start(tmp_path, forest):
    plans = {"plant": {"action": "restore", "share": 0.5, "habitat": tiff(tmp_path / "more.tif", blobs(2))}}
    later = {"year": 2050, "habitat": tiff(tmp_path / "later.tif", blobs(3))}
    for forecast, baseline in ({}, [1]), ({"futures": {"moved": later}, "baseline": "moved"}, [1, 3]):
        _, stages = stages_of(
            tmp_path, forest, forecast | {"plans": plans}, "plant", grid={"cell_size": 120}, edge_effect=EDGE
        )
        assert stages[0].periods[0].start == 0
        for stage, seed in zip(stages, baseline, strict=True):
            assert (stage.landscape.demes == in_blocks(trees_by_hand(blobs(seed) | (blobs(2) & WEST)))).all()


def test_steps_blend_individuals_and_their_deaths(tmp_path, forest):
    future = {"year": 2100, "steps": 3, "habitat": tiff(tmp_path / "later.tif", blobs(1, cover=0.4))}
    start, stages = stages_of(tmp_path, forest, {"futures": {"slow": future}}, "slow", edge_effect=EDGE)
    first, middle, last = start.landscape, stages[0].landscape, stages[-1].landscape
    assert (last.demes == trees_by_hand(blobs(1, cover=0.4))).all()
    assert (3 * middle.demes == 2 * first.demes + last.demes).all()
    deaths = (2 * first.demes * first.turnover + last.demes * last.turnover) / 3
    assert middle.demes * middle.turnover == pytest.approx(deaths)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.integers(2021, 4000), min_size=1, max_size=6), st.integers(2021, 5000), st.integers(1, 70))
def test_a_clearing_has_a_stage_at_each_reported_year_and_few_others(years, until, generation):
    futures = {"on": {"clearing": {"hectares_a_year": 1, "until": until}}}
    calendar = {"start_year": 2020, "generation_years": generation, "years": list(years)}
    forecast = Forecast.model_validate(calendar | {"futures": futures})
    times, end = (
        [moment.at for moment in moments(forecast, "on")],
        (min(until, max(years)) - 2020) / generation,
    )
    needed = {end, *(time for time in forecast.after if time < end)}
    assert needed <= set(times) and times[-1] == end and len(times) <= len(needed) + MOST_BETWEEN
    assert np.diff(times, prepend=0).max() <= 1.5 * max(1, end / MOST_BETWEEN)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"futures": {"plant (random)": {"density": 0.5}}}, "would name two futures"),
        ({"baseline": "plant"}, "is a plan"),
        ({"plans": {"park": {"action": "protect", "share": 0.5}}}, "which is `unchanged` and loses none"),
        (
            {"plans": {"plant": {"action": "restore", "share": 1, "habitat": WEST, "horizon": 2100}}},
            "write 3.2",
        ),
    ],
)
def test_plans_that_cannot_be_futures_are_refused(keys, message):
    plans = {"plans": {"plant": {"action": "restore", "share": 0.5, "habitat": WEST}}}
    with pytest.raises(InputError, match=message):
        experiment(blobs(1), {"forecast": CALENDAR | plans | keys})
