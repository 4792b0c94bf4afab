"""The harness, on a clock that the test moves."""

import itertools
import json

import numpy as np
import pytest
import xarray as xr

from driftkernels import tuning
from driftlab import InputError
from driftlab.benchmarking import comparison, results, timing
from driftlab.benchmarking.harness import Bench, WrongResult, memory, recording
from driftlab.benchmarking.partition.cases import Workload
from driftlab.benchmarking.tuner import Trial, Tuner
from driftlab.study.benchmarks.base import Limits


class Clock:
    def __init__(self):
        self.now = 0.0

    def perf_counter(self):
        return self.now

    def pass_(self, seconds):
        self.now += seconds
        return True

    def taking(self, *durations):
        """A call that takes each of these times in turn, and then the same again."""
        cycle = itertools.cycle(durations)
        return lambda: self.pass_(next(cycle))


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(timing, "time", clock)
    return clock


def test_timing_stops_at_low_noise_and_leaves_out_the_warm_up(clock):
    found = timing.measure(clock.taking(64, *[1] * 99), "wall", Limits(seconds=50, repeats=7))
    assert (found.samples, found.stopped) == ([1] * 7, "low noise")


def test_noisy_timing_stops_at_a_limit(clock):
    found = timing.measure(clock.taking(1, 2), "wall", Limits(seconds=30))
    assert (sum(found.samples), found.stopped) == (30, "time limit")
    assert len(timing.measure(clock.taking(8), "wall", Limits(seconds=1, repeats=3)).samples) == 3
    assert timing.measure(clock.taking(1, 2), "wall", Limits(seconds=3000)).stopped == "repeat limit"


def test_noise_is_the_relative_deviation_whatever_the_outliers():
    samples = np.random.default_rng(0).normal(5, 0.1, 20_000)
    samples[:50] = 500
    assert timing.noise(list(samples)) == pytest.approx(0.02, rel=0.03)


def test_a_file_keeps_every_sample_and_the_rates(clock, tmp_path):
    case, limits = {"items": 100, "type": "=text"}, Limits(seconds=1, repeats=5)
    with recording(tmp_path / "here" / "own.nc", "cpu", limits) as bench:
        bench.time("k", case, clock.taking(9, 1, 2, 3, 4, 5), bool, bytes_moved=600, ceiling=50)
        bench.time("k", case, clock.taking(12), bool, implementation="rival")
        bench.not_run("k", case, "it is not installed", implementation="absent")
        bench.published("k", {"n": 3}, 7, device="theirs", source="a paper", implementation="old")
    ours, rival, absent, old = results.read(tmp_path / "here" / "own.nc").itertuples()
    assert ours.samples.tolist() == [1, 2, 3, 4, 5]
    assert (ours.suite, ours.seconds, ours.lower_quartile, ours.upper_quartile) == ("own", 3, 2, 4)
    assert (ours.items_per_second, ours.bytes_per_second) == (100 / 3, 200)
    assert (ours.ceiling_share, rival.relative_time) == (pytest.approx(2 / 3), 4)
    assert (absent.status, absent.note, len(absent.samples)) == ("not run", "it is not installed", 0)
    assert (old.status, old.device, old.seconds, old.n, old.type) == ("published", "theirs", 7, 3, "")

    results.summarise([str(tmp_path / "here" / "own.nc")], tmp_path / "summary.nc", tmp_path / "summary.csv")
    with xr.open_dataset(tmp_path / "summary.nc") as summary:
        assert summary.machine.values.tolist() == ["here"] * 4
        assert summary.sample_seconds.values.tolist() == [1, 2, 3, 4, 5, *[12] * 5, 7]
    assert ",'=text" in (tmp_path / "summary.csv").read_text()


def test_rounds_pool_their_samples(clock):
    bench, call = Bench("own", "cpu", Limits(seconds=1, repeats=6)), clock.taking(9, 1, 1, 2, 2, 3, 3)
    for _ in bench.rounds(3):
        bench.time("k", {}, call, bool)
    assert [row["samples"] for row in bench.rows.values()] == [[1, 1, 2, 2, 3, 3]]


def test_wrong_results_and_muddled_cases_are_refused(clock):
    bench = Bench("own", "cpu")
    with pytest.raises(WrongResult, match=r"driftlab gave a wrong result for k \(n=1\)"):
        bench.time("k", {"n": 1}, clock.taking(1), lambda _: False)
    assert not bench.rows
    with pytest.raises(InputError, match="'seconds'"):
        bench.add("k", {"seconds": 1}, [1])
    bench.add("k", {}, [1])
    with pytest.raises(InputError, match="twice"):
        bench.add("k", {}, [1])


def test_the_ceiling_is_a_copy_of_as_many_bytes(backend):
    bench, workload = (
        Bench("own", backend),
        Workload("two_way_flags", "int32", "uint8", 10_000, (0.5,), backend),
    )
    bench.time("k", {}, workload.call, workload.check, bytes_moved=workload.bytes_moved)
    copy, ours = results.table(bench.rows.values()).itertuples()
    assert copy.bytes_moved == ours.bytes_moved == 90_000
    assert ours.ceiling_share == pytest.approx(copy.seconds / ours.seconds)
    assert ours.clock == {"cuda": "events", "cpu": "wall"}[backend]


@pytest.mark.parametrize(("variant", "shares"), [("partition_predicate", (0.3,)), ("three_way", (0.3, 0.9))])
def test_a_partition_check_sees_one_wrong_byte_and_a_call_that_does_nothing(variant, shares, backend):
    workload = Workload(variant, "record16", "uint8", 600_000, shares, backend)
    assert np.cumsum(workload.counts[:-1]) / 600_000 == pytest.approx(shares, abs=0.005)
    counts = workload.call()
    assert workload.check(counts)
    assert not workload.check(counts)
    counts, tools = workload.call(), memory(backend)
    tools.fill(tools.as_bytes(workload.outs[-1])[-1:], 0xFF)
    assert not workload.check(counts)


@pytest.mark.extra("cuda")
def test_the_harness_kernels_compile():
    from driftkernels.gpu import ptx
    from driftlab.benchmarking import on_device

    assert "nanosleep" in ptx(on_device.wait, 1)
    assert "ld.global" in ptx(on_device.find_difference, *[np.zeros(1, np.uint8)] * 3)


@pytest.fixture
def stores(monkeypatch, tmp_path):
    monkeypatch.setenv("DRIFTLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(tuning.VARIABLE, raising=False)
    monkeypatch.setattr(tuning, "SHIPPED", tmp_path / "shipped")
    yield tmp_path
    tuning.reload()


def test_the_winner_has_the_least_total_time_and_is_then_used(clock, stores):
    def width(key="key"):
        return tuning.settings("family", "cpu", key, {"width": 0})["width"]

    # 1 and 3 each win a trial, but 2 wins over both.
    costs = {"a": {1: 1, 2: 2, 3: 9}, "b": {1: 9, 2: 2, 3: 1}}
    trials = [Trial(name, lambda cost=cost: clock.pass_(cost[width()]), bool) for name, cost in costs.items()]
    tuner = Tuner("family", "cpu")
    assert tuner.tune("key", [{"width": each} for each in (1, 2, 3)], trials) == {"width": 2}
    assert width() == 0
    tuner.write(stores / "times.nc", stores / "study", {})
    assert (width(), width("another key")) == (2, 0)
    assert json.loads((stores / "study" / "cpu" / "family.json").read_text()) == {"key": {"width": 2}}
    assert len(results.read(stores / "times.nc", "tuning")) == 6


def test_a_study_keeps_its_winners_where_the_cache_cannot_be_written(clock, stores, caplog):
    (stores / "cache").write_text("a file, in the folder's place")
    tuner = Tuner("family", "cpu")
    tuner.tune("key", [{"width": 1}], [Trial("a", lambda: clock.pass_(1), bool)])
    tuner.write(stores / "times.nc", stores / "study", {})
    assert json.loads((stores / "study" / "cpu" / "family.json").read_text()) == {"key": {"width": 1}}
    assert "only this study will use the winners" in caplog.text


def test_a_study_overrides_the_user_who_overrides_the_shipped_winners(stores, monkeypatch):
    monkeypatch.setenv(tuning.VARIABLE, str(stores / "study"))
    for width, (store, keys) in enumerate([("shipped", "abc"), ("cache/tuning", "bc"), ("study", "c")], 1):
        (stores / store / "cpu").mkdir(parents=True)
        (stores / store / "cpu" / "family.json").write_text(json.dumps(dict.fromkeys(keys, {"width": width})))
    assert [tuning.settings("family", "cpu", key, {"width": 0})["width"] for key in "abcd"] == [1, 2, 3, 0]


@pytest.mark.parametrize(
    ("card", "widths"),
    [("NVIDIA H200", [1, 2, 3]), ("NVIDIA H200 NVL", [1, 2, 3]), ("NVIDIA H20", [1, 1, 3])],
)
def test_a_card_has_its_own_shipped_winners_but_the_user_comes_first(stores, monkeypatch, card, widths):
    monkeypatch.setattr(tuning, "device_name", lambda backend: card)
    for width, (store, keys) in enumerate(
        [("shipped", "abc"), ("shipped/H200", "bc"), ("cache/tuning", "c")], 1
    ):
        (stores / store / "cpu").mkdir(parents=True)
        (stores / store / "cpu" / "family.json").write_text(json.dumps(dict.fromkeys(keys, {"width": width})))
    assert [tuning.settings("family", "cpu", key, {"width": 0})["width"] for key in "abc"] == widths


def stored_run(path, seed, slowdowns, noise=0.02):
    random = np.random.default_rng(seed)
    with recording(path, "cpu") as bench:
        for name, slowdown in slowdowns.items():
            drift = random.uniform(0.99, 1.01)
            bench.add(name, {"items": 10}, list(slowdown * drift * random.lognormal(0, noise, 40)))
    return path


def verdicts(before, after):
    compared = comparison.compare(before, after)
    return dict(zip(compared.kernel, compared.verdict, strict=True))


def test_a_repeat_is_within_noise_and_a_tenth_slower_is_found(tmp_path):
    same = {f"kernel {at}": 1.0 for at in range(30)}
    before = stored_run(tmp_path / "a" / "own.nc", 1, {**same, "up": 1, "down": 1, "dropped": 1})
    after = stored_run(tmp_path / "b" / "own.nc", 2, {**same, "up": 1.1, "down": 0.9, "added": 1})
    changed = {"up": "slower", "down": "faster", "dropped": "only in A", "added": "only in B"}
    assert verdicts(before, after) == dict.fromkeys(same, "within noise") | changed
    assert verdicts(before.parent, after.parent) == verdicts(before, after)


def test_a_change_that_noise_could_make_is_not_called(tmp_path):
    before, after = (
        stored_run(tmp_path / name / "own.nc", 1, {"k": by}, 0.2) for name, by in [("a", 1), ("b", 1.1)]
    )
    assert verdicts(before, after) == {"k": "within noise"}


def test_a_change_that_cuda_events_cannot_resolve_is_not_called(tmp_path):
    for name, by in [("a", 1), ("b", 1.1)]:
        with recording(tmp_path / name / "own.nc", "cpu") as bench:
            bench.add("short", {}, [by * 13e-6] * 5, clock="events")
            bench.add("long", {}, [by * 130e-6] * 5, clock="events")
    assert verdicts(tmp_path / "a", tmp_path / "b") == {"short": "within noise", "long": "slower"}


def test_a_suite_with_no_rows_is_stored_and_joined(tmp_path):
    Bench("own", "cpu").write(tmp_path / "own.nc")
    results.summarise([str(tmp_path / "own.nc")], tmp_path / "summary.nc", tmp_path / "summary.csv")
    assert list(results.read(tmp_path / "summary.nc")) == [*results.COLUMNS, "samples"]


def test_summaries_are_compared_machine_by_machine(tmp_path):
    for name, slowdown in [("a", 1), ("b", 1.1)]:
        files = [stored_run(tmp_path / name / "old" / "own.nc", 1, {"k": 5})]
        files += [stored_run(tmp_path / name / "new" / "own.nc", 1, {"k": slowdown})]
        results.summarise(
            list(map(str, files)), tmp_path / name / "summary.nc", tmp_path / name / "summary.csv"
        )
    compared = comparison.compare(tmp_path / "a", tmp_path / "b")
    assert dict(zip(compared.machine, compared.verdict, strict=True)) == {
        "old": "within noise",
        "new": "slower",
    }
    assert verdicts(tmp_path / "a", tmp_path / "b" / "new") == {"k": "slower"}


def test_what_cannot_be_compared_is_named(tmp_path):
    ours, other = (stored_run(tmp_path / name / "own.nc", 1, {name: 1}) for name in "ab")
    (tmp_path / "text.nc").write_text("not netCDF")
    (tmp_path / "empty").mkdir()
    mistakes = {other: "no timed case in common", "text.nc": "cannot be read", "absent.nc": "cannot be read"}
    for path, message in (mistakes | {"empty": "no benchmark results", "summary.csv": "summary.nc"}).items():
        with pytest.raises(InputError, match=message):
            comparison.compare(ours, tmp_path / path)
