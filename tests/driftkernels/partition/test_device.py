"""What only the CUDA path has: its kernels' code, device arrays, streams, and lengths past 32 bits."""

import numpy as np
import pytest
from tests.driftkernels.partition.test_partition import (
    LINEAGE,
    PACKED,
    check_every_form,
    predicates_for,
    random_items,
    same,
)

from driftkernels import tuning
from driftkernels.partition import Scratch, layout, partition, three_way, trial, two_way
from driftkernels.partition.predicates import Predicate
from driftlab.benchmarking.partition.cases import Workload

pytest.importorskip("numba_cuda")

from tests.linking import linked

from driftkernels.gpu import cuda
from driftkernels.partition import kernel, lookback

pytestmark = pytest.mark.extra("cuda")


@pytest.mark.parametrize(
    ("dtype", "predicates", "load"),
    [("i1", 0, 32), ("f2", 1, 32), ("f4", 2, 64), (PACKED, 1, 8), (LINEAGE, 2, 64)],
)
def test_kernels_compile_and_keep_items_in_registers(dtype, predicates, load):
    values = np.empty(0, dtype)
    chosen = layout.layout(values.itemsize, layout.default(values.itemsize)["items_per_thread"], 0, [0])
    selectors = tuple(map(Predicate, predicates_for(values)[:predicates]))
    built = kernel.build(chosen, values.dtype if selectors else np.dtype("u1"), selectors)
    code = linked(built, *[1] * 12, capabilities=[(9, 0)])
    assert f"ld.global.u{load}" in code or f"ld.global.b{load}" in code
    assert ".local" not in code


@pytest.mark.parametrize("size", [1, 2, 3, 4, 8, 12, 16, 24, 100, 512])
def test_every_tile_fits_a_block(size):
    for shape in [layout.default(size), *layout.candidates(size)]:
        block, items = layout.usable(shape, size)
        assert block % 32 == 0 and block >= 64  # three-way needs two warps
        assert items <= 32 and block * items < 2**16 and block * items * size + 256 <= 48 * 1024
    with pytest.raises(ValueError, match="tune again"):
        layout.usable({"block_size": 100, "items_per_thread": 1}, size)


@pytest.mark.parametrize("file", sorted(tuning.SHIPPED.rglob("partition.json")))
def test_the_shipped_winners_are_candidates(file):
    winners = tuning.read(file)
    assert winners and all(
        shape in layout.candidates(int(key.split("/")[1])) for key, shape in winners.items()
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "items"), [("i1", 4), ("i1", 20), ("i2", 6), ("i4", 7), ("i4", 22), ("i8", 5), (LINEAGE, 3)]
)
def test_other_tile_shapes(dtype, items):
    for block in layout.BLOCK_SIZES:
        with tuning.trying("partition", {"block_size": block, "items_per_thread": items}):
            for length in (block * items - 1, block * items, 40 * block * items + 1):
                check_every_form(random_items(dtype, length), "cuda")


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", LINEAGE])
@pytest.mark.parametrize("shift", [1, 2])
def test_slices_stay_on_the_device_and_their_neighbours_are_untouched(dtype, shift):
    values, filler = random_items(dtype, 70_001), random_items(dtype, 70_100, seed=1)
    stream, buffers = cuda.stream(), [cuda.to_device(filler) for _ in range(3)]
    outs = [buffer[shift + at :] for at, buffer in enumerate(buffers)]
    bins = three_way(cuda.to_device(values)[shift:], *predicates_for(values), out=outs, stream=stream)
    expected = three_way(values[shift:], *predicates_for(values), backend="cpu")
    for at, (found, wanted) in enumerate(zip(bins, expected, strict=True)):
        assert same(found.copy_to_host(), wanted)
        whole = filler.copy()
        whole[shift + at :][: len(wanted)] = wanted
        assert same(buffers[at].copy_to_host(), whole)


@pytest.mark.gpu
def test_other_libraries_device_arrays():
    cupy = pytest.importorskip("cupy")
    values = cupy.arange(1, 9)
    ordered, count = partition(values, values % 2 == 0)
    assert (cupy.asarray(ordered).tolist(), count) == ([2, 4, 6, 8, 7, 5, 3, 1], 4)
    assert [cupy.asarray(found).size for found in two_way(values, trial.is_low)] == [8, 0]
    assert [len(found) for found in two_way(values[:0], trial.is_low)] == [0, 0]
    with pytest.raises(ValueError, match="on the device"):
        partition(values, trial.is_low, backend="cpu")
    with pytest.raises(ValueError, match="contiguous"):
        partition(values[::2], trial.is_low)
    with pytest.raises(ValueError, match="overlaps"):
        partition(values[:4], trial.is_low, out=values[3:])


@pytest.mark.gpu
def test_scratch_outlasts_its_launch_numbers():
    scratch, values = Scratch(), random_items("i4", 200_000)
    partition(values, trial.is_low, scratch=scratch)
    scratch.tiles.launches = lookback.LAST_LAUNCH - 1
    for start in (1, 5_000, 9_000):
        selected, _ = two_way(values[start:], trial.is_low, scratch=scratch)
        assert same(selected, values[start:][values[start:] < trial.BAND])


@pytest.mark.gpu
@pytest.mark.parametrize("length", [2**31 - 1, 2**31 + 1, 2**32 + 5])
def test_lengths_past_32_bits(length):
    if cuda.current_context().get_memory_info().free < 4 * length:
        pytest.skip("the GPU has too little memory")
    cases = [("partition_flags", (0.5,)), ("partition_predicate", (0.0,)), ("two_way_flags", (0.3,))]
    for variant, shares in [
        *cases,
        ("two_way_predicate", (1.0,)),
        ("three_way", (0.2, 0.7)),
        ("three_way", (0, 1)),
    ]:
        workload = Workload(variant, "int8", "uint8", length, shares, "cuda")
        assert workload.check(workload.call())
        del workload
