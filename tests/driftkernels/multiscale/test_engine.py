import re

import numpy as np
import pytest

from driftkernels.coalescence import scenarios
from driftkernels.coalescence.diversity import community, diversity
from driftkernels.coalescence.engine import Engine
from driftkernels.coalescence.landscape import Clark2Dt, Infinite, KernelMap, Normal
from driftkernels.coalescence.sample import from_grid, rectangle, thinned
from driftkernels.coalescence.scenarios.interface import move
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.timeline import Epoch, Timeline
from driftkernels.multiscale.engine import MultiscaleEngine
from driftkernels.multiscale.ladder import build
from driftkernels.multiscale.rungs import tables_of
from driftkernels.multiscale.start import start_for
from driftlab.validation import theory

# Islands that trade a lineage once in about 1e3, 1e6 and 1e10 generations.
ISLANDS = KernelMap(30 * np.array([[1, 2, 1, 0, 1, 1, 0, 0, 2, 0, 0, 0, 1]] * 2), 2.0, Normal(0.55))
LARGE_CELLS = KernelMap(np.array([[3000, 0, 5000]]), np.array([[1.0, 1.0, 0.5]]), Normal(0.0))


def engine(landscape, sample, speciation, replicates, **options):
    timeline = Timeline([Epoch(scenarios.tabulate(landscape), speciation)], replicates)
    return MultiscaleEngine(timeline, sample, build(landscape), **options)


def measured(simulation, state=None):
    state = state or simulation.run()
    return diversity(state.lineages, simulation.timeline.runs, simulation.sample.size)


def assert_mean(values, expected, bias=0.0):
    error = values.std() / np.sqrt(len(values))
    assert error < 0.02 * expected and abs(values.mean() - expected) < 4 * error + bias * expected


def test_simpsons_index_on_islands_is_that_of_theory_at_any_speciation(backend):
    sample, values = np.minimum(ISLANDS.demes, 1), [1e-3, 1e-6, 1e-10]
    found = measured(engine(ISLANDS, from_grid(sample), values, 600, backend=backend)).simpson.reshape(
        600, -1
    )
    for column, speciation in enumerate(values):
        assert_mean(found[:, column], theory.simpson(ISLANDS, sample, speciation), 0.005)


@pytest.mark.parametrize("plane", [Infinite(Normal(0.5, 2.0), 2), Infinite(Clark2Dt(0.3, 1.2), 1)])
def test_simpsons_index_on_the_plane_is_that_of_theory_at_1e_12(plane, backend):
    found = measured(engine(plane, rectangle(2, 2, plane.deme), [1e-12], 500, backend=backend))
    assert_mean(found.simpson, theory.simpson(plane, np.full((2, 2), plane.deme), 1e-12), 0.005)


def test_young_species_are_those_of_the_exact_engine_bit_for_bit():
    simulation = engine(ISLANDS, from_grid(ISLANDS.demes), [0.2], 3)
    timeline = Timeline(simulation.timeline.epochs[:1], 3)
    exact = Engine(timeline, simulation.sample)
    np.testing.assert_equal(measured(simulation).fingerprint, measured(exact).fingerprint)


def test_memory_checkpoints_and_other_runs_change_no_community(backend):
    sample, checkpoints = from_grid(ISLANDS.demes), []

    def records(simulation, state):
        return community(state.lineages, state.members, sample, simulation.timeline.runs)

    whole = engine(
        ISLANDS, sample, [1e-9, 1e-4], 3, observer=lambda now: checkpoints.append(now.checkpoint())
    )
    state = whole.run()
    assert checkpoints[-1].states[0].time.epoch > 2
    for done in checkpoints[:: len(checkpoints) // 5]:
        resumed = engine(ISLANDS, sample, [1e-9, 1e-4], 3, backend=backend)
        np.testing.assert_equal(records(resumed, resumed.run(done=done)), records(whole, state))
    options = {"members": False, "backend": backend, "settings": Settings(memory=50_000, handover=0)}
    streamed = measured(engine(ISLANDS, sample, [1e-9], 2, **options))
    np.testing.assert_equal(streamed.fingerprint, measured(whole, state).fingerprint[:4:2])


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", [Normal(1.5), Clark2Dt(1.0, 0.7, 1.5)])
def test_the_back_ends_agree_on_the_plane(kernel):
    runs = [
        engine(
            Infinite(kernel, 3),
            rectangle(9, 9, 3),
            [1e-15, 1e-6],
            8,
            backend=backend,
            settings=Settings(handover=0),
        )
        for backend in ("cpu", "cuda")
    ]
    np.testing.assert_equal(*(measured(each).fingerprint for each in runs))


@pytest.mark.extra("cuda")
def test_a_rung_of_the_plane_compiles_with_no_float_that_the_cpu_would_not_match():
    from tests.linking import linked

    from driftkernels.gpu import cuda_kernel

    def jump(tables, words):
        words[0], words[1] = move(tables, words[0], words[1], words[2])

    tables = tables_of(build(Infinite(Clark2Dt(1.0))).rungs[0]).scenario.tables
    code = linked(cuda_kernel(jump), tables, np.empty(3, np.uint64))
    assert "sqrt.rn.f64" in code and not re.search(r"\.f32|\.approx", code)
    assert all(re.search(r"0d\w{3}0{13};", line) for line in re.findall(r"mul\.f64.*", code))


@pytest.mark.parametrize("speciation", [1e-4, 0.02])
def test_a_drawn_start_gives_ewens_in_cells_that_nobody_leaves(speciation, backend):
    sample, demes = from_grid(LARGE_CELLS.demes), (3000, 5000)
    start = start_for(LARGE_CELLS, sample, build(LARGE_CELLS).drift)
    options = {"start": start, "members": False, "backend": backend}
    found = measured(engine(LARGE_CELLS, sample, [speciation], 1000, **options))
    assert start.ancestors <= 17 and (found.individuals == 8000).all()
    spectra = [theory.ewens_spectrum(deme, deme, speciation) for deme in demes]
    assert_mean(found.richness, sum(spectrum.sum() for spectrum in spectra))
    assert_mean(found.simpson, theory.simpson(LARGE_CELLS, LARGE_CELLS.demes, speciation))
    if speciation > 0.01:
        assert_mean(found.singletons, sum(spectrum[0] for spectrum in spectra))
    streamed = engine(LARGE_CELLS, sample, [speciation], 50, settings=Settings(memory=11_000), **options)
    np.testing.assert_equal(measured(streamed).fingerprint, found.fingerprint[:50])


def test_no_start_is_drawn_for_a_part_of_the_landscape_or_where_lineages_soon_drift():
    everybody = from_grid(LARGE_CELLS.demes)
    assert start_for(LARGE_CELLS, thinned(everybody, 0.3), 0.0)
    assert not start_for(LARGE_CELLS, from_grid(LARGE_CELLS.demes * [1, 0, 0]), 0.0)
    uneven = KernelMap(np.array([[3000, 9000, 1000]]), 1.0, Normal(0.6))
    assert not start_for(uneven, from_grid(uneven.demes), build(uneven).drift)
