import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from driftkernels.coalescence import jumps, sample, scenarios
from driftkernels.coalescence.diversity import diversity
from driftkernels.coalescence.engine import Engine
from driftkernels.coalescence.jumps import jump, jump_away
from driftkernels.coalescence.landscape import Clark2Dt, Infinite, KernelMap, Normal
from driftkernels.coalescence.matching import matched
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.timeline import Epoch, Timeline
from driftkernels.compiled import cpu_kernel
from driftkernels.sequential import Simulator, rounded
from driftlab.validation import theory

DEMES = np.array([[3, 0, 9, 2], [1, 6, 0, 4], [5, 2, 7, 1]])
OBLONG = [matched(Normal(0.2, 3.0)), matched(Clark2Dt(0.02, 2.0, 4.0)), matched(Clark2Dt(30.0, 0.7, 0.1))]


@given(st.floats(-3.6, 2), st.floats(0.2, 5))
def test_a_rounded_normal_jump_has_the_true_mean_square_on_each_axis(exponent, aspect):
    kernel = matched(Normal(10**exponent, aspect))
    for true, sigma in (10**exponent, kernel.sigma), (10**exponent * aspect, kernel.sigma * kernel.aspect):
        steps = np.arange(1, 10 * sigma + 3)
        chances = stats.norm.sf(steps - 0.5, scale=sigma) - stats.norm.sf(steps + 0.5, scale=sigma)
        assert 2 * chances @ steps**2 == pytest.approx(true**2, rel=1e-4)


@pytest.mark.parametrize("tail", [2, 3.5, 1e4])
@pytest.mark.parametrize("true", [1e-3, 0.044, 0.44, 1.3, 20])
def test_a_rounded_clark_jump_has_it_too_and_keeps_its_tail(true, tail):
    kernel = matched(Clark2Dt(2 * (tail - 1) * true**2, tail, aspect=0.5))
    assert (kernel.shape, kernel.tail) == (2 * (tail - 1) * true**2, tail)
    steps = np.arange(1, 20_000)
    for stretch, stay in (1, kernel.stay_x), (0.5, kernel.stay_y):
        axis = stats.t(2 * tail, scale=stretch * np.sqrt(kernel.shape / (2 * tail)))
        chances = -np.diff(axis.sf([stay, *(steps + 0.5)]))
        assert 2 * chances @ steps**2 == pytest.approx((stretch * true) ** 2, rel=3e-4)


@pytest.mark.parametrize("shape", [1e-3, 0.5, 20])
def test_with_an_infinite_mean_square_rounding_changes_that_of_the_shorter_jumps_by_nothing(shape):
    kernel, longest = matched(Clark2Dt(shape, 1.0)), 3000.5
    steps = np.arange(1, longest)
    chances = -np.diff(stats.t(2, scale=np.sqrt(shape / 2)).sf([kernel.stay_x, *(steps + 0.5)]))
    true = shape * (np.arcsinh(longest / np.sqrt(shape)) - longest / np.sqrt(shape + longest**2))
    assert 2 * chances @ steps**2 == pytest.approx(true, rel=1e-5)


@cpu_kernel
def drawn(tables, words):
    found = np.empty((2, len(words), 2), np.int64)
    for at in range(len(words)):
        found[0, at, 0], found[0, at, 1] = jump(tables, words[at, 0], words[at, 1])
        found[1, at, 0], found[1, at, 1] = jump_away(tables, words[at, 0], words[at, 1])
    return found


@pytest.mark.parametrize("kernel", OBLONG)
def test_drawn_jumps_have_the_chances_of_the_sequential_engine(kernel):
    tables, offsets, draws = jumps.tabulate(kernel), np.arange(-2, 3), 200_000
    expected = rounded.chances(kernel, offsets, offsets)
    anywhere, away = (
        np.histogram2d(each[:, 1], each[:, 0], np.arange(-2.5, 3))[0] / draws
        for each in drawn(tables, np.random.default_rng(0).integers(0, 2**64, (draws, 2), np.uint64))
    )
    away *= tables.leaving
    away[2, 2] += 1 - tables.leaving
    for found in anywhere, away:
        assert (np.abs(found - expected) < 4.5 * np.sqrt(expected / draws) + 1 / draws).all()


def simpsons(landscape, backend="cpu", replicates=3000):
    timeline = Timeline([Epoch(scenarios.tabulate(landscape), [0.02])], replicates, 1)
    engine = Engine(timeline, sample.from_grid(DEMES), backend=backend, settings=Settings(handover=0))
    return diversity(engine.run().lineages, replicates, DEMES.sum()).simpson


@pytest.mark.parametrize("kernel", OBLONG)
@pytest.mark.parametrize("edges", ["closed", "wrap"])
def test_every_way_of_drawing_parents_gives_the_exact_simpson_index(kernel, edges):
    landscape = KernelMap(DEMES, 1.0, kernel, edges)
    with scenarios.by_rejection():
        rejected = simpsons(landscape)
    simulator, (y, x) = Simulator(landscape), np.nonzero(DEMES)
    counts = [np.bincount(simulator.run(x, y, DEMES[y, x], 0.02, 1, run)) for run in range(1500)]
    sequential = [each @ (each - 1) / (DEMES.sum() * (DEMES.sum() - 1)) for each in counts]
    for found in simpsons(landscape), rejected, sequential:
        assert abs(np.mean(found) - theory.simpson(landscape, DEMES, 0.02)) < 4.5 * stats.sem(found)


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", OBLONG)
def test_the_gpu_gives_the_same_communities(kernel):
    for landscape in KernelMap(DEMES, 1.0, kernel, "infinite"), Infinite(kernel, 9):
        np.testing.assert_array_equal(simpsons(landscape, "cuda", 50), simpsons(landscape, "cpu", 50))
