"""A laptop's GPU has little memory, and a watchdog that ends long launches. Neither changes a result."""

import contextlib
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from tests.driftkernels.coalescence.cases import FIELD, engine, outcome

from driftkernels.coalescence import engine as engines
from driftkernels.coalescence import noise, sample, scenarios
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE
from driftkernels.coalescence.cpu import CpuBatch
from driftkernels.coalescence.diversity import diversity
from driftkernels.coalescence.landscape import Infinite, KernelMap, Normal
from driftkernels.coalescence.settings import Settings
from driftkernels.coalescence.step import TICKS_PER_TURNOVER
from driftkernels.coalescence.timeline import Epoch, Timeline
from driftkernels.search import Index, Nearest, Spheres


class SlowCard(CpuBatch):
    """It has a clock of its own, by which each lineage's turnover takes a millisecond."""

    def __init__(self, longest_launch):
        super().__init__()
        self.longest_launch, self.launches = longest_launch, []

    def step(self, scenario, runs, start, stop):
        self.launches.append(1e-3 * self.live * (stop - start) / TICKS_PER_TURNOVER)
        super().step(scenario, runs, start, stop)


def test_slices_keep_to_a_watchdogs_time(monkeypatch):
    monkeypatch.setattr(engines, "FIRST_EVENTS", 300)
    monkeypatch.setattr(engines, "CROWD", 1)
    longest, found = [], []
    for limit in (None, 0.25):
        running = engine("infinite")
        running.cpu = card = SlowCard(limit)
        monkeypatch.setattr(engines, "perf_counter", lambda card=card: sum(card.launches))
        found.append(outcome(running))
        longest.append(max(card.launches))
    assert longest[0] > 2 and longest[1] < 0.31
    assert found[0] == found[1]


def test_a_run_ends_where_no_slice_is_short_enough(monkeypatch):
    def clock():
        assert len(card.launches) < 1000
        return len(card.launches)

    running, wanted = engine("infinite"), outcome(engine("infinite"))
    running.cpu = card = SlowCard(0.25)
    monkeypatch.setattr(engines, "perf_counter", clock)
    assert outcome(running) == wanted


@pytest.mark.extra("cuda")
@pytest.mark.parametrize("blocks", [1, 20, 21, 100_000])
def test_portions_cover_a_grid_and_keep_to_a_watchdogs_time(blocks, monkeypatch):
    from driftkernels import watchdog

    card, portions = SimpleNamespace(KERNEL_EXEC_TIMEOUT=1, MULTIPROCESSOR_COUNT=20), []
    monkeypatch.setattr(watchdog, "cuda", SimpleNamespace(get_current_device=lambda: card, synchronize=int))
    monkeypatch.setattr(watchdog, "perf_counter", lambda: 1e-3 * sum(map(len, portions)))
    for portion in watchdog.portions(blocks):
        portions.append(portion)
    assert list(itertools.chain(*portions)) == list(range(blocks))
    assert max(map(len, portions)) <= 250 and len(portions) <= 3 + blocks / 240
    card.KERNEL_EXEC_TIMEOUT = 0
    assert list(watchdog.portions(blocks)) == [range(blocks)]


def simulation(landscape, sampled, backend):
    timeline = Timeline([Epoch(scenarios.tabulate(landscape), [0.02])], 2)
    return engines.Engine(timeline, sampled, backend=backend, members=False, settings=Settings(handover=0))


def fingerprints(running):
    return diversity(running.run().lineages, 2, running.sample.size).fingerprint.tolist()


@pytest.mark.gpu
def test_under_a_watchdog_results_are_the_same(monkeypatch):
    from driftkernels import watchdog
    from driftkernels.gpu import cuda

    monkeypatch.setattr(cuda.get_current_device(), "KERNEL_EXEC_TIMEOUT", 1)
    assert watchdog.is_on()
    monkeypatch.setattr(watchdog, "LAUNCH", 1e-3)
    case = Infinite(Normal(2)), sample.rectangle(700, 700, 1)
    assert fingerprints(simulation(*case, "cuda")) == fingerprints(simulation(*case, "cpu"))
    assert np.array_equal(*(noise.cut_out(FIELD, -9, 0, 700, 700, each) for each in ("cuda", "cpu")))

    points = np.random.default_rng(0).random((40_000, 2), np.float32)
    on_gpu, on_cpu = (Index(points, backend=each) for each in ("cuda", "cpu"))
    near = Spheres(points, 0.005)
    assert np.array_equal(on_gpu.count(near, exclude_self=True), on_cpu.count(near, exclude_self=True))
    for asked in near, Nearest(points, 3):
        found, wanted = (index.query(asked, exclude_self=True) for index in (on_gpu, on_cpu))
        assert np.array_equal(found.offsets, wanted.offsets) and np.array_equal(found.indices, wanted.indices)


@contextlib.contextmanager
def only_free(size):
    """Hold the rest of the GPU's memory. Other processes would suffer, so run these tests on their own."""
    from driftkernels.arrays import free_on_device
    from driftkernels.gpu import cuda

    held = []
    try:
        while (extra := free_on_device() - size) > 4 << 20:
            held.append(cuda.device_array(extra // 2, np.uint8))
        yield
    finally:
        held.clear()
        free_on_device()


@pytest.mark.gpu
def test_a_sample_that_is_larger_than_the_cards_memory_is_streamed():
    demes, free = np.random.default_rng(1).integers(0, 4, (2000, 2000)), 768 << 20
    case = KernelMap(demes, 1.0, Normal(2)), sample.from_grid(demes)
    wanted = fingerprints(simulation(*case, "cuda"))
    with only_free(free):
        running = simulation(*case, "cuda")
        assert running.total * BYTES_PER_LINEAGE > free
        assert fingerprints(running) == wanted and running.gpu.capacity


@pytest.mark.gpu
def test_a_landscape_that_is_larger_than_the_cards_memory_goes_to_the_cpu():
    case = KernelMap(np.ones((5000, 5000), np.int64), 1.0, Normal(2)), sample.rectangle(50, 50, 1)
    with only_free(32 << 20), pytest.warns(UserWarning, match="too little free memory"):
        found = fingerprints(simulation(*case, "cuda"))
    assert found == fingerprints(simulation(*case, "cpu"))
