"""Where and when a clearing falls, against counts by eye, formulas, and the loss that really followed."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from tests.driftlab.maps import making

import driftlab
from driftlab.runtime import logs
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import InMemory
from driftlab.scenario import clearing_file, clearing_risk
from driftlab.scenario.clearing import generate_clearing
from driftlab.scenario.clearing_draws import Places, Pressure, chances_gone, years_gone
from driftlab.scenario.preparation import generate_scenario
from driftlab.study.sweep import points

WOOD = np.pad(np.ones((20, 30), np.uint8), 2)
WEST = np.broadcast_to(np.arange(34) < 17, WOOD.shape)


@pytest.fixture
def clear(tmp_path):
    def run(stages, habitat=WOOD, replicates=2, name="as usual", in_memory=False, last=2100):
        scenario = {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": 1}}
        forecast = {"start_year": 2000, "generation_years": 25, "years": [2000, last]}
        keys = {"scenario": scenario, "speciation": 0.01, "replicates": replicates}
        (point,) = points(keys | {"forecast": forecast | {"futures": {name: stages}}})
        start, path = InMemory("scenario.nc"), InMemory("clearing") if in_memory else tmp_path / "clearing.nc"
        generate_scenario(point.experiment, None, "wood", start)
        generate_clearing(start, point.experiment, name, path)
        return path if in_memory else xr.load_dataset(path)

    return run


def at(rate, **keys):
    return {"clearing": {"hectares_a_year": rate, "risk": "random", **keys}}


def gone(dataset, year):
    return (dataset["year"] <= year).sum(["y", "x"]).values.tolist()


def test_the_rate_holds_in_hectares_until_its_year_and_replicates_differ(clear, tmp_path):
    habitat = {"file": making.tiff(tmp_path / "wood.tif", WOOD, making.transform(50)), "per_hectare": 40}
    found = clear([at(1, until=2080), {"year": 2050, "clearing": {"hectares_a_year": 0.5}}], habitat)
    assert [gone(found, year) for year in (2000, 2010, 2050, 2060, 2100)] == [
        [cells] * 2 for cells in (0, 40, 200, 220, 260)
    ]
    assert found["year"].isnull().values[:, WOOD == 0].all() and np.isnan(found["exhausted"])
    assert not found["year"][0].equals(found["year"][1].assign_coords(replicate=0))
    assert found["x"][0] == making.CORNER[0] + 25 and found["year"].attrs["grid_mapping"] == "spatial_ref"
    assert found["chance"].values[WOOD > 0] == pytest.approx(260 / 600, rel=1e-4)


def test_futures_stay_paired_whatever_their_name_rate_reserves_or_replicates(clear):
    whole = clear(at(4))["year"].values
    slower = clear(at(2), name="slower", replicates=3)["year"].values[:2]
    np.testing.assert_array_equal(np.isfinite(slower), whole <= 2050)
    spared = np.isfinite(clear(at(2.5, spare=WEST))["year"].values)
    assert not spared[:, WEST].any() and spared.sum() == 2 * 250
    assert spared[np.isfinite(whole) & ~WEST].all()
    np.testing.assert_array_equal(clear([at(4), {"year": 2030} | at(4)])["year"], whole)


def test_by_default_the_edges_go_first_and_the_maps_border_is_none(clear):
    cleared = clear({"clearing": {"hectares_a_year": 1}}, WOOD[2:-2, 2:])["year"].notnull().values
    assert cleared[:, :, 25:30].all() and not cleared[:, :, :25].any()


def test_clearing_stops_where_only_land_with_no_risk_is_left_and_says_when(clear, caplog):
    with logs.noting() as notes:
        found = clear(at(8, risk=WEST * 0.2))
    np.testing.assert_array_equal(found["year"][1].notnull(), WEST & (WOOD > 0))
    assert found["exhausted"] == 2037.5 and "clearing stops in 2038" in notes.read[-1] and not notes.warnings
    assert gone(clear(at(8)), 2075) == [600, 600] and "stops in 2075, when no habitat is left" in caplog.text


def test_years_stay_exact_in_a_forecast_of_a_million(clear, tmp_path):
    assert gone(clear(at(3), last=1e6), 2001) == [3, 3]
    assert [each.sum() for each in clearing_file.gone_by(tmp_path / "clearing.nc", 0, [2007, 9e5])] == [
        21,
        600,
    ]


def test_a_later_map_is_cleared_from_its_own_year(clear):
    year = clear([at(2), {"year": 2050, "habitat": WOOD * WEST}])["year"].values
    assert (year[:, ~WEST] <= 2050).any() and not (year[:, ~WEST] > 2050).any()
    assert (year > 2050).sum() == 2 * 100


def test_readers_agree_with_the_file_in_memory_too(clear, tmp_path):
    year, held = clear(at(3))["year"].values[1], clear(at(3), in_memory=True)
    for path in tmp_path / "clearing.nc", held:
        np.testing.assert_array_equal(
            list(clearing_file.gone_by(path, 1, [1990, 2040, 3000])),
            [year <= each for each in (1990, 2040, 3000)],
        )
    (other,) = clearing_file.gone_by(held, 1, [2100], simulated=False)
    assert other.sum() == 300 and (other & np.isfinite(year)).sum() < 200
    assert clearing_file.chance_gone(held, 2040) == pytest.approx(0.2 * WOOD, rel=1e-3)


@pytest.mark.parametrize(
    "risk, message",
    [
        ({"past": WEST}, "74% of `risk.past` overlaps today's habitat"),
        ({"past": 0 * WOOD}, "marks no loss"),
        (1 - WOOD, "0 or no data in all of the habitat"),
    ],
)
def test_a_useless_risk_is_named(clear, risk, message):
    with pytest.raises(InputError, match=f"as usual.clearing: .*{message}"):
        clear(at(1, risk=risk))


@pytest.mark.parametrize("clump", [1, 2.5])
def test_draws_have_the_chances_of_the_closed_form_also_after_a_reserve_is_opened(clump):
    places, hectares = Places.of(np.ones((40, 60), bool)), np.ones(2400)
    kind = places.columns % 3
    first, second = np.array([0, 1, -np.inf])[kind], np.array([0.0, 0, 1])[kind]
    pressures = [Pressure(0, 1, 600, hectares, first, clump), Pressure(1, 2, 600, hectares, second, clump)]
    drawn = np.mean([np.isfinite(years_gone(places, pressures, [key])[0]) for key in range(100)], axis=0)
    # Survivors of each kind, where hazards of 1, e and 0, and then of 1, 1 and e, each take 600 places.
    left = np.ones(3)
    for hazards in np.array([[1, np.e, 0], [1, 1, np.e]]):
        survivors = left * np.exp(-np.outer(np.linspace(0, 1, 10_001), hazards))
        left = survivors[np.abs(800 * (left - survivors).sum(axis=1) - 600).argmin()]
    assert chances_gone(pressures, 2)[:3] == pytest.approx(1 - left, abs=2e-3)
    if clump == 1:
        assert np.bincount(kind, drawn) / 800 == pytest.approx(1 - left, abs=0.01)
    else:  # neighbours share their luck, which must favour no row
        assert stats.variation(drawn.reshape(40, 60).mean(axis=1)) < 0.04


@given(
    st.lists(st.tuples(st.floats(0.01, 5), st.floats(-30, 30)), min_size=1), st.floats(0, 50), st.floats(1, 9)
)
def test_what_goes_is_within_half_a_place_of_the_rate(cells, rate, clump):
    hectares, log_risk = np.array(cells).T
    places = Places.of(np.ones((1, len(cells)), bool))
    years, _ = years_gone(places, [Pressure(0, 2, rate, hectares, log_risk, clump)], [0])
    for year in 0.5, 2:
        assert (
            abs(hectares[years <= year].sum() - min(rate * year, hectares.sum())) <= hectares.max() / 2 + 1e-9
        )


def hits(habitat, past, followed):
    """The share of the loss that followed which the highest risks hit, and which one draw does."""
    places = Places.of(habitat)
    learnt, truth = clearing_risk.learn(habitat, past, places), places.within(followed)
    pressure = Pressure(0, 1, truth.sum(), np.ones(len(truth)), np.log(learnt.risk), learnt.clump)
    drawn = np.isfinite(years_gone(places, [pressure], [0])[0])
    return truth[np.argsort(-learnt.risk)[: truth.sum()]].mean(), truth[drawn].mean()


@pytest.mark.parametrize("cause", ["edges", "hot spots"])
def test_either_cause_of_loss_is_learnt_nearly_as_well_as_if_it_were_known(cause):
    random = np.random.default_rng(0)
    land, heat = (
        stats.zscore(ndimage.gaussian_filter(random.normal(size=(300, 300)), 12), None) for _ in "ab"
    )
    habitat, losses = land > -1, []
    for _ in range(2):
        risk = (
            np.exp(2 * heat) if cause == "hot spots" else np.exp(-ndimage.distance_transform_edt(habitat) / 3)
        )
        turns = np.where(habitat, random.exponential(size=land.shape) / risk, np.inf)
        losses.append(turns < np.sort(turns, None)[3000])
        known = losses[-1].ravel()[np.argsort(-risk * habitat, None)[:3000]].mean()
        habitat = habitat & ~losses[-1]
    assert hits(habitat | losses[1], *losses)[0] > 0.85 * known


def test_one_solid_clearing_spreads_in_clumps_beside_itself(clear):
    past = np.zeros((60, 60), bool)
    past[20:32, :12] = True
    cleared = clear(at(1, risk={"past": past}), (~past).astype(np.uint8), 5)["year"].notnull().values
    assert cleared[:, 5:47, :27].sum() > 0.6 * cleared.sum()


def test_guadeloupes_first_period_foretells_its_second(data):
    with pytest.importorskip("rasterio").open(data / "guadeloupe/fcc123.tif") as file:
        codes = file.read(1)
    highest, drawn = hits(codes >= 2, codes == 1, codes == 2)
    assert highest >= 0.28 and drawn >= 0.20


def test_a_posterior_is_cleared_too_and_the_figure_states_the_amount():
    codes = np.where(WEST, 1, 2) * WOOD
    scenario = {
        "kind": "map",
        "habitat": {"file": codes, "classes": [2]},
        "dispersal": {"kind": "normal", "sigma": 1},
    }
    futures = {"on": at(1, risk={"past": {"classes": [1]}})}
    forecast = {"start_year": 2000, "generation_years": 25, "years": [2100], "futures": futures}
    drawn = {"posterior": {"speciation": [0.05, 0.1]}, "replicates": 2}
    tree = driftlab.run_experiment(scenario=scenario, forecast=forecast, **drawn, backend="cpu")
    assert (tree["forecast"]["individuals"].sel(future="on") == 200).all()
    assert "clears 100 cells (33%) by 2100" in driftlab.plot.clearing(tree, dpi=30).get_label()
