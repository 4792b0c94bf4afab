"""However the work is divided, the communities are the same."""

import functools

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tests.driftkernels.coalescence.cases import CASES, FIELD, engine, outcome

from driftkernels import threads
from driftkernels.coalescence import cpu, noise, sample, scenarios
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE
from driftkernels.coalescence.diversity import diversity
from driftkernels.coalescence.engine import SHRINK, Checkpoint, Engine
from driftkernels.coalescence.landscape import Infinite, KernelMap, Noise, NonSpatial, Normal
from driftkernels.coalescence.lineages import LINEAGE, Share
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.timeline import Epoch, Timeline

few = settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])


@functools.cache
def plain(name):
    return outcome(engine(name))


@pytest.mark.parametrize("name", CASES)
@few
@given(
    cores=st.integers(1, 5),
    piece=st.sampled_from([37, 200, 10**6]),
    slices=st.sampled_from([0.3, 1, 7.7]),
    launch=st.fixed_dictionaries(
        {
            "block": st.sampled_from([32, 96, 256]),
            "looks": st.integers(1, 4),
            "patient_looks": st.integers(1, 9),
            "thin_warps": st.sampled_from([0, 8]),
            "handover": st.sampled_from([0, 5]),
        }
    ),
)
def test_threads_slices_blocks_and_memory_change_nothing(
    name, backend, monkeypatch, cores, piece, slices, launch
):
    monkeypatch.setattr(cpu, "WORTH_A_THREAD", 8)
    chosen = Settings(memory=piece * BYTES_PER_LINEAGE, slices=slices, **launch)
    with threads.limit(cores):
        assert outcome(engine(name, backend=backend, settings=chosen)) == plain(name)


@pytest.mark.parametrize("slots", [3, 1000, 300_000])
def test_threads_that_race_for_the_same_slots_lose_no_lineage(slots):
    rng = np.random.default_rng(slots)
    lineages = np.zeros(1 << 20, LINEAGE)
    lineages["cell"] = np.tile(rng.integers(slots, size=len(lineages) // 4), 4)  # each thread's are the same
    lineages["size"], lineages["signature"] = rng.integers(1, 100, (2, len(lineages)))
    batch = cpu.CpuBatch()
    batch.load(lineages)
    with threads.limit(4):
        batch.merge(large_demes=False)
        merged = batch.unload()
    assert np.array_equal(merged["cell"][batch.heirs()], lineages["cell"])
    merged = np.sort(merged, order="cell")
    cells, group = np.unique(lineages["cell"], return_inverse=True)
    assert np.array_equal(merged["cell"], cells)
    for tally in ("size", "signature"):
        assert np.array_equal(merged[tally], np.bincount(group, lineages[tally]))


def test_slices_reuse_the_working_memory_of_their_partition(backend):
    def observe(_):
        scratch = (running.gpu or running.cpu).scratch
        used.append(scratch.tiles if backend == "cuda" else scratch.bins)

    used = []
    running = engine("infinite", backend=backend, settings=Settings(handover=0), observer=observe)
    running.run()
    assert len(used) > 5 and used[0] is not None
    assert all(each is used[0] for each in used)


@pytest.mark.parametrize("name", ["matrix", "infinite"])
@pytest.mark.parametrize("width", [0, 10**6])  # as wide as a GPU, a CPU too takes few and long slices
def test_every_checkpoint_of_a_stream_resumes_to_the_same(name, width, backend, monkeypatch):
    monkeypatch.setattr(cpu.CpuBatch, "width", width)
    checkpoints, small = [], Settings(memory=300 * BYTES_PER_LINEAGE, handover=0)
    engine(
        name, backend=backend, settings=small, observer=lambda now: checkpoints.append(now.checkpoint())
    ).run()
    assert len({checkpoint.seeded for checkpoint in checkpoints}) > 2
    for checkpoint in checkpoints[:: max(1, len(checkpoints) // 15)]:
        resumed = engine(name)
        assert outcome(resumed, resumed.run(done=checkpoint)) == plain(name)


class OnDevice:
    """As little of an array as a device's offers."""

    def __init__(self, array):
        self.copy_to_host, self.nbytes = array.copy, array.nbytes

    def __len__(self):
        return len(self.copy_to_host())

    def __getitem__(self, span):
        return OnDevice(self.copy_to_host()[span.start : span.stop])


class Card(cpu.CpuBatch):
    def unload(self, to_host=True):
        return super().unload() if to_host else OnDevice(super().unload())


@pytest.mark.parametrize("pause", [None, 2, 50])
@pytest.mark.parametrize("name", ["matrix", "infinite"])
def test_a_pool_on_the_device_changes_nothing(name, pause, backend, monkeypatch):
    def fingerprints(finished):
        return diversity(finished.lineages, running.timeline.runs, running.sample.size).fingerprint.tolist()

    def take_card(self):
        self.gpu, self.gpu_room = Card(), 10**6

    def noting(self, parts, goal, join=Engine._join):
        waited.extend(not isinstance(part.lineages, np.ndarray) for part in parts)
        return join(self, parts, goal)

    if backend == "cpu":
        monkeypatch.setattr(Engine, "_take_gpu", take_card)
    monkeypatch.setattr(Engine, "_join", noting)
    monkeypatch.setitem(SHRINK, "device", 2)
    waited, checkpoints, small = [], [], Settings(memory=300 * BYTES_PER_LINEAGE, handover=0)
    running = engine(name, backend="cuda", members=False, settings=small)
    running.observer = lambda now: checkpoints.append(now.checkpoint())
    stopped = Checkpoint([running.run(pause and running.timeline.before(pause))], running.total)
    assert any(waited) and isinstance(stopped.states[0].lineages, np.ndarray)
    for done in stopped, *checkpoints[:: len(checkpoints) // 3]:
        assert fingerprints(engine(name, members=False).run(done=done)) == plain(name)["fingerprint"]


def test_shares_that_stop_at_different_times_join():
    whole = engine("matrix")
    size, before = whole.sample.size, whole.timeline.before
    shares = [Share(first, 3, len(range(first, size, 3))) for first in range(3)]
    parts = [
        engine("matrix", share=share).run(before(time))
        for share, time in zip(shares, [0, 3, 900], strict=True)
    ]
    assert outcome(whole, whole.run(done=Checkpoint(parts, whole.total))) == plain("matrix")


def test_a_run_does_not_depend_on_what_shares_its_launch():
    alone = outcome(engine("infinite", speciation=[0.003], replicates=2))
    assert alone["fingerprint"] == plain("infinite")["fingerprint"][1:4:2]
    assert len(set(plain("infinite")["fingerprint"])) == 6


def richness(landscape, sampled, speciation, replicates):
    timeline = Timeline([Epoch(scenarios.tabulate(landscape), [speciation])], replicates)
    state = Engine(timeline, sampled, members=False).run()
    return diversity(state.lineages, replicates, sampled.size).richness


@pytest.mark.parametrize(
    ("individuals", "sampled", "speciation"), [(5, 5, 0.3), (1000, 100, 0.01), (2**40, 50, 1e-12)]
)
def test_non_spatial_richness_is_ewens(individuals, sampled, speciation):
    theta = individuals * speciation / (1 - speciation)
    new = theta / (theta + np.arange(sampled))
    found = richness(NonSpatial(individuals), sample.rectangle(1, 1, sampled), speciation, 20_000)
    assert abs(found.mean() - new.sum()) < 4 * np.sqrt((new * (1 - new)).sum() / len(found))


def test_the_smallest_speciation_ends():
    assert richness(NonSpatial(10**6), sample.rectangle(1, 1, 10**6), 1e-12, 1) == [1]
    assert richness(Infinite(Normal(0), 3), sample.rectangle(4, 4, 3), 1e-12, 1) == [16]
    islands = np.zeros((1, 41), np.int64)
    islands[0, :3] = islands[0, -3:] = 10
    assert richness(KernelMap(islands, 1.0, Normal(1)), sample.from_grid(islands), 1e-12, 1) == [2]


def test_speciation_of_one_makes_singletons():
    assert richness(*[CASES["matrix"][0], CASES["matrix"][1]()], 1.0, 2).tolist() == [160, 160]


@pytest.mark.gpu
def test_a_large_run_is_the_same_on_both_back_ends():
    for landscape in Infinite(Normal(3)), Noise(CASES["infinite_clark"][0].kernel, FIELD):
        habitat = noise.cut_out(FIELD, -9, 0, 700, 700, "cuda")
        assert np.array_equal(habitat, noise.cut_out(FIELD, -9, 0, 700, 700, "cpu"))
        timeline = Timeline([Epoch(scenarios.tabulate(landscape), [1e-2, 1e-4])], 2)
        sampled = sample.from_grid(habitat.astype(np.int64), -9, 0)
        assert outcome(Engine(timeline, sampled, backend="cuda")) == outcome(Engine(timeline, sampled))
