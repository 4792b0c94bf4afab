"""Tiles, surroundings, reproduction, effort, pools, ages and gradual change."""

from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from tests.driftlab.maps.making import resolved, tiff, transform
from tests.driftlab.simulation.jobs import simulate

import driftlab
from driftkernels.coalescence import scenarios
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.fixups import demes_at
from driftkernels.coalescence.landscape import KernelMap, Normal
from driftkernels.coalescence.sample import from_grid
from driftkernels.coalescence.settings import Settings
from driftlab import InputError
from driftlab.plan.in_memory import simulate_communities
from driftlab.scenario.preparation import prepare
from driftlab.scenario.scenario_file import Period, Setup
from driftlab.simulation import running, summary
from driftlab.study.experiment import Experiment
from driftlab.validation import checks, theory
from driftlab.validation import extensions as cases
from driftlab.validation.comparisons import of_mean
from driftlab.validation.trial import Trial

LIMIT = 4.5
TILE, NUMBER, COARSE, ISLAND = cases.AROUND[:4]
TABULATED, WEIGHTED = cases.REPRODUCTION[:2]
MAP = {"kind": "map", "habitat": cases.DEMES, "dispersal": {"kind": "normal", "sigma": 0.8}}
COMMUNITY = {"kind": "non_spatial", "individuals": 40}


def largest_z(check, case, simulated=None, backend="cpu"):
    return max(abs(comparison.z) for comparison in check(Trial(case, 4000, 0, backend, simulated)))


def on_other(**changes):
    return lambda case: replace(case, landscape=replace(case.landscape, **changes))


@pytest.mark.parametrize(
    ("case", "spoil"),
    [
        (TILE, on_other(edges="wrap")),
        (NUMBER, on_other(outside=None)),
        (ISLAND, on_other(surroundings=replace(cases.COARSE, left=-2))),
        (TABULATED, on_other(reproduction=None)),
        (WEIGHTED, on_other(reproduction=np.sqrt(cases.FACTORS))),
        (cases.EFFORT, lambda case: replace(case, fraction=6 / 11)),
        (cases.POOL, lambda case: replace(case, keys={"pool": {"individuals": 10**6, "speciation": 3.3e-6}})),
        (cases.AGES, lambda case: replace(case, keys={"protracted": {"min_age": 3}})),
        (cases.GRADUAL, lambda case: replace(case, keys={"history": [{"before": 20, "density": 5}]})),
    ],
    ids=lambda case: getattr(case, "name", ""),
)
def test_each_key_meets_its_theory_and_a_near_miss_does_not(case, spoil):
    check = case.checks[-1]
    assert largest_z(check, case) < LIMIT < largest_z(check, case, spoil(case))


@pytest.mark.parametrize("case", [TILE, COARSE, WEIGHTED], ids=lambda case: case.name)
def test_the_sequential_engine_agrees(case):
    assert largest_z(checks.sequential, case) < LIMIT


@pytest.mark.gpu
@pytest.mark.parametrize(
    "case", [TILE, COARSE, cases.AROUND[6], WEIGHTED, *cases.REPRODUCTION[5:7]], ids=lambda case: case.name
)
def test_both_back_ends_give_one_community(case):
    setup = Setup([Period(case.landscape, [0.01])], [0.01], 200, 0, from_grid(cases.DEMES))
    with Trial(case, 200, 0, "cuda").engine_path():
        runners = [running.Runner(setup, backend, False, Settings(handover=0)) for backend in ("cpu", "cuda")]
        on_cpu, on_gpu = (summary.diversity(setup, runner.leg([], None)) for runner in runners)
    assert on_cpu.equals(on_gpu)


@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=st.integers(1, 9)),
    st.integers(-(2**31), 2**31 - 9),
    st.integers(-9, 9),
)
def test_tiles_repeat_in_every_direction(demes, far, y):
    height, width = demes.shape
    x = far + np.arange(8)
    scenario = scenarios.tabulate(KernelMap(demes, 1.0, Normal(1.0), "tile"))
    assert demes_at(scenario, cells_at(x, np.full(8, y))).tolist() == demes[y % height, x % width].tolist()


def test_tiles_of_oblong_cells_have_the_exact_identity():
    landscape = KernelMap(cases.DEMES, 1.0, Normal(0.9, aspect=0.4), "tile")
    whole = KernelMap(np.pad(cases.DEMES, ((4, 4), (9, 9)), "wrap"), 1.0, landscape.kernel)
    expected = theory.simpson(whole, np.pad(cases.DEMES, ((4, 4), (9, 9))), 0.1)
    setup = Setup([Period(landscape, [0.1])], [0.1], 8000, 0, from_grid(cases.DEMES))
    found = summary.diversity(setup, running.runner(setup, "cpu", False).leg([], None))
    assert abs(of_mean("", "", expected, found.simpson.values.ravel()).z) < LIMIT


def test_an_outside_map_lies_where_its_georeferencing_says(tmp_path):
    fine = tiff(tmp_path / "fine.tif", cases.DEMES.astype("u2"))
    coarse = cases.COARSE.coarse.astype("u2")
    north_up = tiff(tmp_path / "coarse.tif", coarse, transform(60, -3, -1))
    size, _, left, _, _, top = transform(60, -3, 5)
    south_up = tiff(tmp_path / "flipped.tif", coarse[::-1], (size, 0, left, 0, size, top))
    for outside in north_up, south_up:
        landscape = resolved(fine, edges="infinite", outside=outside, density=2)[0]
        found = landscape.surroundings
        assert (found.left, found.top, found.scale, landscape.outside) == (-3, -1, 2, 8)
        assert np.array_equal(found.coarse, 2 * coarse)
    forest = {"file": north_up, "classes": [1], "per_hectare": 1000}  # 90 in a cell of 30 m
    found = resolved(fine, edges="infinite", outside=forest)[0].surroundings
    assert np.array_equal(found.coarse, 90 * (coarse == 1))
    with pytest.raises(InputError, match="does not lie around"):
        resolved(fine, edges="infinite", outside=tiff(tmp_path / "far.tif", coarse, transform(60, 50, 0)))


def test_reproduction_weighs_the_columns_of_a_matrix():
    weights = np.arange(1.0, 10).reshape(3, 3)
    keys = {"dispersal": {"kind": "matrix", "file": weights}, "reproduction": np.array([[4, 0, 1]])}
    landscape = resolved(np.array([[1, 2, 3]]), **keys)[0]
    assert np.allclose(landscape.matrix.toarray(), weights * [1, 0, 0.25])


@given(arrays(float, (4, 5), elements=st.floats(0.05, 1)), st.integers(5, 1000))
def test_each_cell_and_the_whole_give_their_share(effort, deme):
    plane = {"kind": "infinite", "area": {"kind": "circle", "radius": 1}, "deme": 4}
    for scenario, share, first, candidates in [
        (MAP | {"habitat": np.full((4, 5), deme)}, effort, 0, deme),
        (
            plane | {"dispersal": MAP["dispersal"]},
            np.maximum(effort[:3, :3], 0.3),
            -1,
            4 * (np.indices((3, 3)) == 1).any(0),
        ),
    ]:
        x, y, each = prepare(
            Experiment(scenario=scenario, speciation=1, sample={"fraction": share})
        ).sample.cells()
        taken = np.zeros(share.shape)
        taken[y - first, x - first] = each
        assert np.abs(taken - share * candidates).max() < 1 + 1e-6
        assert abs(each.sum() - (share * candidates).sum()) < 1 + 1e-6


@pytest.fixture
def pool(tmp_path):
    (tmp_path / "pool.csv").write_text("species,count\noak,60\nash,25\nelm,0\nyew,10\nbox,4\nfig,1\n")
    return {"file": tmp_path / "pool.csv"}


def test_a_listed_pool_gives_each_species_by_its_abundance(pool):
    found = driftlab.simulate(scenario=COMMUNITY, speciation=0.2, pool=pool, replicates=4000)
    shares = np.array([0.6, 0.25, 0.1, 0.04, 0.01])
    unrelated = theory.ewens_theta(40, 0.2) / (1 + theory.ewens_theta(40, 0.2))
    expected = {
        "richness": cases.chance_in_sample(shares, 40, 0.2).sum(),
        "simpson": 1 - unrelated * (1 - shares @ shares),
    }
    for name, mean in expected.items():
        assert abs(of_mean("", "", mean, found[name].values.ravel()).z) < LIMIT


def test_a_pool_gives_the_same_however_the_work_is_divided_or_stored(pool, tmp_path):
    keys = COARSE.experiment() | {"pool": pool, "speciation": [0.3, 0.01], "replicates": 30}
    divided = keys | {"shards": 3, "pause_before": [2]}
    whole = driftlab.simulate(**keys)
    assert whole.equals(driftlab.simulate(**divided))
    assert whole.fingerprint.equals(simulate(tmp_path, keys).fingerprint)
    runs, others = simulate_communities(**keys), simulate_communities(**divided)
    assert all(np.array_equal(one[2], other[2]) for one, other in zip(runs, others, strict=True))
    assert [len(set(run.species)) for *_, run in runs] == whole.richness.values.ravel().tolist()
    assert Experiment(**keys).simulated_files() == [str(pool["file"])]


def test_ages_cut_a_history_where_they_fall():
    history = [
        {"before": 2, "individuals": 50},
        {"before": 5, "speciation": 0.3},
        {"before": 9, "individuals": 60},
    ]
    keys = {"scenario": COMMUNITY, "speciation": [0.1, 0.2], "history": history}
    periods = prepare(Experiment(**keys, protracted={"min_age": 3, "max_age": 7})).periods
    assert [(each.start, each.landscape.individuals, each.speciation) for each in periods] == [
        (0, 40, [0, 0]), (2, 50, [0, 0]), (3, 50, [0.1, 0.2]), (5, 50, [0.3, 0.3]), (7, 50, [1, 1]),
    ]  # fmt: skip


@given(arrays(np.int64, (2, 30, 30), elements=st.integers(0, 50)), st.integers(1, 9), st.floats(2, 6))
def test_steps_stay_within_their_stated_error(maps, steps, time):
    maps[:, 0, 0] = 1
    history = [{"before": 2}, {"before": 6, "habitat": maps[1], "steps": steps}]
    periods = prepare(Experiment(scenario=MAP | {"habitat": maps[0]}, speciation=1, history=history)).periods
    found = [period for period in periods if period.start <= time][-1].landscape.demes
    change = maps[1] - maps[0]
    off = found - (maps[0] + change * (time - 2) / 4)
    assert (np.abs(off) <= np.abs(change) / (2 * steps) + 1).all()
    assert abs(off.mean()) <= abs(change.mean()) / (2 * steps) + 0.05
    assert np.array_equal(periods[-1].landscape.demes, maps[1])


@pytest.mark.parametrize(
    ("scenario", "keys", "words"),
    [
        ({"outside": 3}, {}, "`outside` needs `edges: infinite`"),
        ({"edges": "infinite", "outside": 2.5}, {}, "whole number"),
        ({"edges": "infinite", "beyond": 0}, {}, "past a map in `outside`"),
        ({"edges": "infinite", "outside": np.ones((9, 9))}, {}, "georeferenced"),
        ({"reproduction": np.zeros((2, 3))}, {}, "on all the habitat"),
        ({"habitat": np.ones((1, 9)), "reproduction": np.eye(1, 9)}, {}, "within reach of 5 cells"),
        ({}, {"sample": {"fraction": np.full((2, 3), 50)}}, "divide it by 100"),
        ({}, {"sample": {"fraction": xr.DataArray(np.zeros((2, 3)))}}, "the sample is empty"),
        ({}, {"pool": {"individuals": 10}}, "both `individuals` and `speciation`"),
        ({}, {"pool": {"individuals": 10, "speciation": 0.1}, "genealogy": True}, "unlike a `pool`"),
        ({}, {"protracted": {"min_age": 5, "max_age": 2}}, "swap them"),
        ({}, {"protracted": {"min_age": 5}, "engine": "sequential"}, "needs `engine: independent`"),
        ({"edges": "tile"}, {"engine": "multiscale"}, "use `engine: independent`"),
        ({"reproduction": cases.FACTORS}, {"engine": "multiscale"}, "use `engine: independent`"),
        ({}, {"history": [{"before": 5, "turnover": 2, "steps": 3}]}, "`turnover` cannot change in `steps`"),
        ({}, {"history": [{"before": 0, "density": 2, "steps": 3}]}, "no time to take"),
        (
            {"edges": "tile"},
            {"history": [{"before": 0, "habitat": np.eye(2, 3) * 9, "out_of_habitat": "uniform"}]},
            "`out_of_habitat: nearest`",
        ),
    ],
)
def test_a_mistake_is_named(scenario, keys, words):
    with pytest.raises(InputError, match=words):
        driftlab.simulate(scenario=MAP | scenario, speciation=0.1, **keys)


@pytest.mark.parametrize(
    ("rows", "words"),
    [("a,-1", "negative"), ("a,0", "0 individuals")],
)
def test_a_mistake_in_a_pool_is_named(pool, rows, words):
    pool["file"].write_text("species,count\n" + rows)
    with pytest.raises(InputError, match=words):
        driftlab.simulate(scenario=COMMUNITY, speciation=0.1, pool=pool)
