import shutil

import pytest

from driftlab import InputError
from driftlab.benchmarking import results
from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.partition import rivals as partition_rivals
from driftlab.benchmarking.partition import suite as partition
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.partition import PartitionSuite, items_in
from driftlab.study.benchmarks.section import Benchmarks
from driftlab.study.mistakes import validated


@pytest.mark.parametrize(
    ("size", "items"),
    [(1000, 1000), ("1e6", 10**6), (1e6, 10**6), ("2^24", 2**24), ("64 MiB", 2**24), ("1.5kB", 375)],
)
def test_sizes_are_items_or_bytes(size, items):
    settings = PartitionSuite(sizes=size)
    assert items_in(settings.sizes[0], 4) == items
    assert PartitionSuite(**settings.model_dump()) == settings


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sizes": [0]}, "sizes.0: 0 should be whole items"),
        ({"sizes": "3 furlongs"}, "64 MiB"),
        ({"sizes": [1.5, True]}, "sizes.1: True"),
        ({"sizes": "2^9999"}, "from 1 to 2"),
        ({"shares": 50}, "shares: 50"),
        ({"thresholds": [[0.5, 0.2]]}, "the smaller first"),
        ({"type": "int8"}, "did you mean `types`"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        validated(Benchmarks, {"partition": settings})


@pytest.mark.parametrize(
    ("section", "suites"),
    [
        ({}, ["partition", "search", "engine"]),
        ({"limits": {"seconds": 1}}, ["partition", "search", "engine"]),
        ({"search": None, "partition": {}}, ["partition", "search"]),
        ({"partition": False}, []),
    ],
)
def test_a_suite_runs_if_its_key_is_given(section, suites):
    assert list(Benchmarks(**section).suites()) == suites


def test_every_variant_is_timed_beside_its_rivals(backend):
    bench = Bench("partition", backend, Limits(seconds=1e-4, repeats=1))
    partition.run(
        bench, PartitionSuite(types=["float16", "record24"], sizes=[3, "30 kB", 3], shares=[0, 0.5])
    )
    rows = results.table(bench.rows.values()).query("kernel != 'copy'")
    cases = 2 * 2 * (4 * 2 + 1)
    assert set(rows.groupby(["backend", "implementation"]).size()) == {cases}
    assert set(rows.implementation) == {"driftlab", "numpy", "cub", "cupy"}
    missing = rows[rows.status == "not run"]
    assert set(missing.implementation) <= {"cub", "cupy"} and (missing.note != "").all()
    assert not missing.note.str.contains("failed|error").any()


def test_a_size_beyond_memory_is_refused_before_any_timing():
    bench = Bench("partition", "cpu")
    with pytest.raises(InputError, match=r"274877906944 items of record32 need about 3.57e\+04 GB"):
        partition.run(bench, PartitionSuite(types="record32", sizes=[10, "2^38"]))
    assert not bench.rows


def test_cub_is_left_out_where_the_cache_cannot_be_written(monkeypatch, tmp_path):
    (tmp_path / "cache").write_text("a file, in the folder's place")
    monkeypatch.setenv("DRIFTLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(partition_rivals.tuning, "architecture", lambda _: "sm_90")
    monkeypatch.setattr(partition_rivals.shutil, "which", lambda _: "true")  # only asked for its version
    assert "cannot be kept" in partition_rivals.cub_library.__wrapped__("float32", "bool")


@pytest.mark.extra("cuda")
@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on the PATH")
def test_the_cub_program_builds(monkeypatch, tmp_path):
    monkeypatch.setenv("DRIFTLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(partition_rivals.tuning, "architecture", lambda _: "sm_90")
    library = partition_rivals.cub_library.__wrapped__("float32", "bool")
    assert not isinstance(library, str) and library.partition, library
