import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from tests.driftkernels.genealogy import reference

from driftkernels import threads
from driftkernels.arrays import end_to_end
from driftkernels.coalescence import landscape as plain
from driftkernels.coalescence.diversity import diversity
from driftkernels.coalescence.engine import Engine
from driftkernels.coalescence.sample import circle, from_grid, rectangle
from driftkernels.coalescence.scenarios import tabulate
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.timeline import Epoch, Timeline
from driftkernels.genealogy import groups
from driftkernels.genealogy.events import EVENT, MERGE, MOVE, SPECIATION, Clock, in_order
from driftkernels.genealogy.tracer import Tracer
from driftkernels.genealogy.trees import ROOT, forest

NOW, THEN = np.array([[6, 9, 0], [4, 1, 12]]), np.array([[2, 0, 5], [4, 3, 3]])


def islands(demes, turnover):
    habitat = (demes > 0).ravel()
    return tabulate(
        plain.MatrixMap(
            demes, turnover, sparse.csr_array(np.outer(habitat, habitat) + 3.0 * np.diag(habitat))
        )
    )


def case(name):
    if name == "infinite":
        return [Epoch(tabulate(plain.Infinite(plain.Normal(1.5))), [0.05, 0.01])], circle(4)
    if name == "one deme":
        return [Epoch(tabulate(plain.NonSpatial(400)), [0.003])], rectangle(1, 1, 200)
    if name == "many eras":
        return [Epoch(tabulate(plain.NonSpatial(10**12)), [1e-12])], rectangle(1, 1, 12)
    start = {"history": 1.5, "change at once": 0.0}[name]
    older = Epoch(islands(THEN, 1.0), [0.02], start, "disperse", "uniform")
    return [Epoch(islands(NOW, np.array([[1, 0.3, 1], [3, 1, 0.5]])), [0.1]), older], from_grid(NOW)


def traced(timeline, sample, **options):
    return end_to_end(list(Tracer(timeline, sample, **options).pieces()))


@pytest.mark.parametrize("name", ["infinite", "one deme", "many eras", "history", "change at once"])
def test_events_are_those_of_one_plain_clock(name, backend):
    epochs, sample = case(name)
    timeline = Timeline(epochs, replicates=3, seed=5)
    times, rows = zip(*(reference.events(timeline, sample, run) for run in range(timeline.runs)), strict=True)
    options = {"backend": backend, "settings": Settings(handover=0)}
    events = traced(timeline, sample, moves=True, **options)
    assert events[reference.COLUMNS].tolist() == sum(rows, [])
    np.testing.assert_allclose(events["time"], np.concatenate(times), rtol=1e-15)
    assert np.array_equal(traced(timeline, sample, **options), events[events["kind"] != MOVE])


@pytest.mark.parametrize("moves", [False, True])
def test_slices_threads_and_pieces_change_nothing(moves, backend):
    timeline, sample = Timeline(case("infinite")[0], replicates=2), rectangle(90, 60)
    with threads.limit(1):
        expected = traced(timeline, sample, moves=moves)
    for slices, most in (0.13, 10**7), (9, 3000):
        with threads.limit(3):
            options = {
                "settings": Settings(slices=slices, handover=1),
                "most_events": most,
                "backend": backend,
            }
            assert np.array_equal(traced(timeline, sample, moves=moves, **options), expected)


def test_pieces_stay_small():
    timeline, sample = Timeline([Epoch(tabulate(plain.Infinite(plain.Normal(9))), [1e-3])], 2), circle(9)
    sizes = [len(piece) for piece in Tracer(timeline, sample, moves=True, most_events=1000).pieces()]
    assert sum(sizes) > 100_000 and max(sizes) < 2000


def test_the_species_are_the_engines(backend):
    timeline, sample = Timeline(case("infinite")[0], replicates=2), rectangle(300, 200)
    tracer = Tracer(timeline, sample, backend=backend)
    events = end_to_end(list(tracer.pieces()))
    species = Engine(timeline, sample).run().lineages
    found, expected = (diversity(each, 4, sample.size) for each in (np.concatenate(tracer.species), species))
    assert np.array_equal(found.fingerprint, expected.fingerprint) and len(events) == 4 * sample.size
    assert sorted(events["individuals"][events["kind"] == SPECIATION]) == sorted(species["size"])


@given(st.integers(0, 2**32), st.integers(2, 9))
def test_events_at_one_tick_happen_together(seed, count):
    """Real ties are too rare to meet, so a step that rings at every other tick stands in."""
    targets = np.random.default_rng(seed).integers(-9, 9, (40, 9))  # by tick and level; negative: no ring

    def follow(tables, key, speciation, cell, level, now, stop, once):
        ticks = [tick for tick in range(now, stop) if targets[tick, level] >= 0]
        return (
            (cell, targets[ticks[0], level], ticks[0] + 1, False) if ticks else (cell, level, stop + 1, False)
        )

    levels, expected = dict(enumerate(range(count))), []
    for tick, row in enumerate(targets):
        holders = {}
        for name, level in list(levels.items()):
            levels[name] = row[level] if row[level] >= 0 else level
            if (heir := holders.setdefault(levels[name], name)) != name:
                expected.append((tick, name, heir))
                del levels[name]
    members = np.array([(0, name, name, 1) for name in reversed(range(count))], groups.MEMBER)
    time = groups.Slice(None, np.zeros((1, 2)), np.uint64(0), np.uint64(40), Clock(0, np.inf, 0, 1))
    with pytest.MonkeyPatch.context() as patch, np.errstate(over="ignore"):
        for name, plainly in {"follow": follow, "mix": np.uint64, "_replay": groups._replay.py_func}.items():
            patch.setattr(groups, name, plainly)
        events = groups.events_of(time, np.array([(0, count, 0, 0)], groups.GROUP), members, 0)
    assert in_order(events)[["tick", "lineage", "heir"]].tolist() == expected


def test_simultaneous_merges_are_one_node_older_than_its_children():
    rows = [(0, MERGE, 2, 1), (0, MERGE, 4, 3), (0, MERGE, 5, 1), (7, MERGE, 3, 1), (7, MERGE, 1, 0)]
    events = np.zeros(6, EVENT)
    events[["time", "kind", "lineage", "heir"]] = [*rows, (7, SPECIATION, 0, 0)]
    time, parent, children = forest(6, 0.0, *(events[key] for key in ("time", "kind", "lineage", "heir")))
    assert parent.tolist() == [9, 6, 6, 7, 7, 6, 8, 8, 9, 10, ROOT]
    assert children.tolist() == [1, 2, 5, 3, 4, 6, 7, 0, 8, 9]
    assert (time[parent[children]] > time[children]).all()
    np.testing.assert_allclose(time, [0] * 8 + [7] * 3, atol=1e-14)
