import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from driftkernels import threads
from driftkernels.coalescence import scenarios
from driftkernels.coalescence.landscape import KernelMap, Normal
from driftkernels.coalescence.timeline import Epoch
from driftkernels.multiscale import urns
from driftkernels.multiscale.counts import NEW, Counts
from driftkernels.multiscale.course import Course, Stage, course_through

BITS = np.random.default_rng(1).integers(0, 2**64, (20_000, 2), np.uint64)


@numba.njit
def drawn(marked, draws, total, shape, bits):
    found = np.empty((4, len(bits)))
    for at in range(len(bits)):
        own = bits[at, 0], bits[at, 1]
        found[0, at], found[1, at] = (
            urns.binomial(draws, marked / total, own),
            urns.hypergeometric(marked, draws, total, own),
        )
        found[2, at], found[3, at] = urns.gamma(shape, own), urns.family(draws, shape, own)
    return found


def stage(demes, sigma=0.25, speciation=0.0, begins=0.0, edges="wrap"):
    landscape = KernelMap(np.asarray(demes), 1.0, Normal(sigma), edges)
    epoch = Epoch(scenarios.tabulate(landscape), [speciation], 0.0, "disperse", "nearest")
    return Stage(landscape, epoch, begins)


def all_different(demes):
    everybody = np.arange(demes.sum())
    return Counts(np.cumsum([0, *demes]), everybody, np.ones_like(everybody), everybody.astype(np.uint64))


def one_species_a_cell(demes):
    cells = np.arange(len(demes))
    return Counts(np.arange(len(demes) + 1), cells, demes, cells.astype(np.uint64))


@pytest.mark.parametrize(
    ("marked", "draws", "total", "shape"),
    [(3, 40, 50, 0.1), (45, 7, 50, 1), (30, 30, 50, 0.6), (2, 10**6, 10**7, 3), (700, 400, 1000, 300)],
)
def test_urns_have_the_textbook_distributions(marked, draws, total, shape):
    laws = [
        stats.binom(draws, marked / total),
        stats.hypergeom(total, marked, draws),
        stats.gamma(shape),
        stats.betabinom(draws, 1, shape),
    ]
    for law, values in zip(laws, drawn(marked, draws, total, float(shape), BITS), strict=True):
        at = np.quantile(values, [0.15, 0.3, 0.5, 0.7, 0.85, 0.99], method="lower")
        np.testing.assert_allclose((values[:, None] <= at).mean(axis=0), law.cdf(at), atol=0.015)


@pytest.mark.parametrize("sigma", [0.15, 0.27])
def test_rare_species_die_out_as_a_critical_branching_process_whatever_the_dispersal(sigma):
    """A family of one is still there after t generations with the chance 1 / (1 + t)."""
    flat, times = stage(np.full((8, 8), 2000), sigma), np.array([0.5, 4, 15])
    course = Course([flat], 0, 0)
    left = [
        [len(each.names) for _, each in course.run(all_different(flat.demes), times, r, 0)] for r in range(6)
    ]
    np.testing.assert_allclose(np.mean(left, axis=0), 128_000 / (1 + times), rtol=0.015)


def test_new_species_gather_as_the_logarithm_of_time():
    flat, chance = stage(np.full((30, 30), 8000), speciation=5e-4), 5e-4
    [(_, later)] = Course([flat], 0, 0).run(one_species_a_cell(flat.demes), [30], 0, 0)
    expected = 7.2e6 * chance * np.log(1 - np.expm1(-30 * chance) * (1 - chance) / chance)
    assert np.count_nonzero(later.names & NEW) == pytest.approx(expected, rel=0.03)


def test_descendants_spread_as_fast_as_their_kernel():
    row = stage(np.full((1, 400), 4000))
    [(_, later)] = Course([row], 0, 0).run(one_species_a_cell(row.demes), [40], 0, 0)
    moved = (later.cells() - later.names[later.species].astype(int) + 200) % 400 - 200
    variance = 40 * 2 * stats.norm.sf(0.5 / 0.25)
    assert np.average(moved**2, weights=later.individuals) == pytest.approx(variance, rel=0.03)


DEMES = st.lists(st.sampled_from([0, 1, 7, 600, 5000]), min_size=5, max_size=5).map(
    lambda row: [[3000, *row]]
)


@given(DEMES, DEMES, st.floats(0, 20), st.sampled_from([0, 1e-3, 1]))
def test_every_cell_stays_full_through_any_change(old, new, time, speciation):
    stages = [stage(old, speciation=speciation), stage(new, speciation=speciation, begins=time)]
    course, start = Course(stages, 1, 0), one_species_a_cell(stages[0].demes)
    for now, counts in course.run(start, [time / 2, time, time + 3], 0, 0):
        assert (counts.individuals > 0).all() and counts.abundances().all()
        np.testing.assert_equal(np.bincount(counts.cells(), counts.individuals), now.demes)
        assert len(set(zip(counts.cells(), counts.species, strict=True))) == len(counts.species)
    assert now is stages[1]


def test_no_thread_or_further_time_changes_a_count():
    flat = stage(np.full((40, 40), 600), speciation=1e-3)

    def after(times, cores):
        with threads.limit(cores):
            return [*Course([flat], 3, 0).run(one_species_a_cell(flat.demes), times, 0, 0)][-1][1]

    np.testing.assert_equal(tuple(after([1, 7.7, 20], 3)), tuple(after([20], 1)))


def test_small_cells_far_dispersal_open_edges_and_long_times_are_left_to_tracing():
    large = np.full((2, 2), 1000)
    assert course_through([stage(large)], 100, 0, 0)
    assert not course_through([stage(large)], 1e4, 0, 0)
    for other in stage(large // 2), stage(large, sigma=0.4), stage(large, edges="infinite"):
        assert not course_through([other], 1, 0, 0)
