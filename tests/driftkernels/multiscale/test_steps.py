import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from driftkernels import threads
from driftkernels.arrays import on_backend, on_host
from driftkernels.coalescence import scenarios
from driftkernels.coalescence.landscape import Clark2Dt, KernelMap, Normal
from driftkernels.coalescence.runs import batches
from driftkernels.coalescence.timeline import Epoch
from driftkernels.multiscale import urns
from driftkernels.multiscale.counts import NEW, Counts
from driftkernels.multiscale.schedule import Schedule, Stage, Stepper
from driftlab.validation import theory

BITS = np.random.default_rng(1).integers(0, 2**64, 100_000, np.uint64)


@numba.njit
def drawn(marked, draws, total, shape, bits):
    found = np.empty((4, len(bits)))
    for at, own in enumerate(bits):
        found[0, at] = urns.binomial(draws, marked / total, own)
        found[1, at] = urns.hypergeometric(marked, draws, total, own)
        found[2, at], found[3, at] = urns.gamma(shape, own), urns.family(draws, shape, own)
    return found


def stage(demes, kernel=0.25, speciation=0.0, begins=0.0, edges="wrap"):
    landscape = KernelMap(np.asarray(demes), 1.0, Normal(kernel) if np.isscalar(kernel) else kernel, edges)
    epoch = Epoch(
        scenarios.tabulate(landscape), np.atleast_1d(speciation).tolist(), 0.0, "disperse", "nearest"
    )
    return Stage(landscape, epoch, begins)


def all_different(demes):
    return demes, np.arange(demes.sum()), np.ones(demes.sum(), np.int64)


def one_species_a_cell(demes):
    return np.ones_like(demes), np.arange(len(demes)), demes


def stepped(stages, start, times, replicates=1, backend="cpu", at_once=1000, seed=0):
    """For each time, a table of the `run`, `cell`, `species` and `individuals` of every record."""
    stepper, found = Stepper(Schedule(stages, seed, 0), backend), [[] for _ in times]
    for runs in batches(range(replicates), len(stages[0].epoch.speciation), at_once):
        lengths, species, individuals = (np.tile(each, runs.size) for each in start(stages[0].demes))
        counts = Counts(np.cumsum(lengths) - lengths, lengths.astype(np.int32), species, individuals)
        for parts, (now, later) in zip(
            found, stepper.run(on_backend(backend, counts), runs, times), strict=True
        ):
            first, lengths, species, individuals = on_host(later)
            records = np.repeat(first - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
            run, cell = np.divmod(np.repeat(np.arange(len(first)), lengths), len(now.demes))
            columns = {"species": species[records], "individuals": individuals[records]}
            parts.append(pd.DataFrame({"run": runs.first + run, "cell": cell} | columns))
    return [pd.concat(parts, ignore_index=True) for parts in found]


@pytest.mark.parametrize(
    ("marked", "draws", "total", "shape"),
    [
        (3, 40, 50, 0.1),
        (45, 7, 50, 1),
        (30, 30, 50, 0.6),
        (2, 10**6, 10**7, 3),
        (700, 400, 1000, 300),
        (100, 1700, 10**4, 9),
    ],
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
        assert abs(values.mean() - law.mean()) < 4 * law.std() / len(BITS) ** 0.5
        assert values.var() == pytest.approx(law.var(), rel=0.06)


@pytest.mark.parametrize("kernel", [0.15, 0.27, Clark2Dt(0.03)])
def test_rare_species_die_out_as_a_critical_branching_process_whatever_the_dispersal(kernel, backend):
    """A family of one is still there after t generations with the chance 1 / (1 + t)."""
    times = np.array([0.5, 4, 15])
    found = stepped([stage(np.full((8, 8), 2000), kernel)], all_different, times, 6, backend)
    left = [each.groupby("run").species.nunique().mean() for each in found]
    np.testing.assert_allclose(left, 128_000 / (1 + times), rtol=0.015)


def test_new_species_gather_as_the_logarithm_of_time(backend):
    flat, chance = stage(np.full((30, 30), 8000), speciation=5e-4), 5e-4
    [later] = stepped([flat], one_species_a_cell, [30], backend=backend)
    expected = 7.2e6 * chance * np.log(1 - np.expm1(-30 * chance) * (1 - chance) / chance)
    assert later.species[later.species >= NEW].nunique() == pytest.approx(expected, rel=0.03)


def test_descendants_spread_as_fast_as_their_kernel(backend):
    [later] = stepped([stage(np.full((1, 400), 4000))], one_species_a_cell, [40], backend=backend)
    moved = (later.cell - later.species + 200) % 400 - 200
    variance = 40 * 2 * stats.norm.sf(0.5 / 0.25)
    assert np.average(moved**2, weights=later.individuals) == pytest.approx(variance, rel=0.03)


def test_far_neighbours_send_their_share_of_the_seed():
    """In a short time, a share t P of a cell's individuals is born of each cell, where P is the model's."""
    flat, time = stage(np.full((7, 7), 10**6), Clark2Dt(0.03)), 0.1
    [later] = stepped([flat], one_species_a_cell, [time], 4)
    dy, dx = (
        np.abs((a - b + 3) % 7 - 3)
        for a, b in zip(divmod(later.cell, 7), divmod(later.species, 7), strict=True)
    )
    found = np.bincount(dx + dy, later.individuals) / later.individuals.sum()
    distances = np.add.outer(*[np.abs((np.arange(7) + 3) % 7 - 3)] * 2).ravel()
    expected = time * np.bincount(distances, theory.cells(flat.landscape).parents[0])
    np.testing.assert_allclose(found[1:5], expected[1:5], rtol=0.1)


DEMES = st.lists(st.sampled_from([0, 1, 7, 600, 5000]), min_size=5, max_size=5).map(
    lambda row: [[3000, *row]]
)


@given(DEMES, DEMES, st.floats(0, 20), st.sampled_from([0, 1e-3, 1]))
def test_every_cell_stays_full_through_any_change(old, new, time, speciation):
    stages = [stage(old, speciation=speciation), stage(new, speciation=speciation, begins=time)]
    assume(Schedule(stages, 0, 0).until > time + 3)
    times = [time / 2, time, time + 3]
    for when, found in zip(times, stepped(stages, one_species_a_cell, times, 2), strict=True):
        assert (found.individuals > 0).all()
        assert (found.groupby(["run", "cell"]).species.diff().dropna() > 0).all()
        totals = found.groupby(["run", "cell"]).individuals.sum().to_numpy()
        np.testing.assert_equal(totals, np.tile(stages[when >= time].demes, 2))


def test_no_back_end_thread_batch_or_further_time_changes_a_count(backend):
    old, new = np.random.default_rng(0).choice([0, 9, 600, 2000], (2, 20, 20))
    stages = [stage(demes, 0.25, [1e-3, 0.05], begins) for demes, begins in ((old, 0), (new, 9))]
    with threads.limit(1):
        [expected] = stepped(stages, one_species_a_cell, [20], 3, at_once=1)
    with threads.limit(3):
        found = stepped(stages, one_species_a_cell, [1, 7.7, 20], 3, backend)[-1]
    pd.testing.assert_frame_equal(found, expected)


def test_small_cells_far_dispersal_open_edges_and_late_times_are_left_to_tracing():
    large = np.full((2, 2), 1000)
    assert 100 < Schedule([stage(large)], 0, 0).until < 1e4
    assert not Schedule([stage(large // 2)], 0, 0).until
    for other in {"kernel": 0.4}, {"edges": "infinite"}:
        assert not Schedule([stage(large, **other)], 0, 0).until
        assert Schedule([stage(large), stage(large, begins=7, **other)], 0, 0).until == 7
