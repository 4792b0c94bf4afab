"""Partition on CUDA: memory, transfers and the launch."""

from typing import Any

import numpy as np

from driftkernels import tuning
from driftkernels.gpu import cuda
from driftkernels.partition import kernel, layout
from driftkernels.partition.lookback import LAST_LAUNCH, LINE
from driftkernels.partition.predicates import explained
from driftkernels.partition.request import Request, Scratch, address, on_host


class Tiles:
    """Device memory for the totals, in its first cache line, and then for the tiles' statuses."""

    def __init__(self, lines: int, stream: Any) -> None:
        self.memory = cuda.device_array(lines * LINE, np.uint8)
        cuda.driver.device_memset(self.memory, 0, self.memory.size, stream)
        self.address, self.lines, self.launches = address(self.memory), lines, 0
        self.totals = np.zeros(2, np.int64)


def run(request: Request, scratch: Scratch, stream: Any) -> tuple[list[Any], list[int]]:
    values, given = request.values, request.outs
    stream = stream or getattr(values, "stream", 0)
    if on_host(values) or given is None:
        wanted = given or [values] * (1 if request.one_array else request.bins)
        outs = [None if out is None else _empty(min(len(out), len(values)), values, stream) for out in wanted]
    else:
        outs = given
    counts = [0] * request.bins
    if len(values):
        moved = request._replace(
            values=_uploaded(values, stream), flags=_uploaded(request.flags, stream), outs=outs
        )
        launch(moved, scratch, stream)
        counts = counted(moved, scratch, stream)
    lengths = request.lengths(counts)
    cut = [None if out is None else _first(length, out) for out, length in zip(outs, lengths, strict=True)]
    if on_host(values):
        cut = [_downloaded(out, given[at] if given else None, stream) for at, out in enumerate(cut)]
    return cut, counts


def launch(request: Request, scratch: Scratch, stream: Any = 0) -> None:
    """Queue the kernel, without waiting for it. The request has its outputs, and all is on the device."""
    values, flags, size = request.values, request.flags, request.values.dtype.itemsize
    assert request.outs is not None
    first, last = request.outs[0], request.outs[-1]
    outs = [first, request.outs[1] if request.bins == 3 else None, last]
    targets = [0 if out is None else address(out) for out in outs]
    rooms = [0 if out is None else len(out) for out in outs]

    shape = tuning.settings("partition", "cuda", request.key, layout.default(size))
    block, items = layout.usable(shape, size)
    source, judged, flagged = address(values), values.dtype, (0, 1)
    if flags is not None:
        judged, flagged = flags.dtype, (address(flags), flags.dtype.itemsize)
    chosen = layout.layout(size, items, source, targets, *flagged)

    blocks = -(-len(values) // (block * items))
    tiles, lines = scratch.tiles, 1 + blocks * (request.bins - 1)
    if tiles is None or tiles.lines < lines or tiles.launches == LAST_LAUNCH:
        tiles = scratch.tiles = Tiles(lines + lines // 4, stream)
    tiles.launches += 1
    shared = block * items * size + kernel.STAGE_PADDING
    compiled = kernel.build(chosen, judged, request.predicates)
    with explained(judged, request.predicates):
        compiled[blocks, block, stream, shared](
            source,
            flagged[0],
            len(values),
            *targets,
            *rooms,
            int(request.one_array),
            tiles.address,
            tiles.launches,
        )


def counted(request: Request, scratch: Scratch, stream: Any = 0) -> list[int]:
    """Wait for the last launch, and return how many items each bin got."""
    totals = scratch.tiles.totals
    cuda.driver.device_to_host(totals, scratch.tiles.memory, totals.nbytes, stream)
    if stream:
        stream.synchronize()
    counts = totals[: request.bins - 1].tolist()
    return [*counts, len(request.values) - sum(counts)]


def _view(memory: Any, length: int, dtype: np.dtype, stream: Any) -> Any:
    # Several times quicker than numba's slicing.
    return cuda.devicearray.DeviceNDArray((length,), (dtype.itemsize,), dtype, stream, memory)


def _empty(length: int, like: Any, stream: Any) -> Any:
    return _view(None, length, like.dtype, stream)


def _first(length: int, array: Any) -> Any:
    return _view(array.gpu_data, length, array.dtype, array.stream)


def _uploaded(array: Any, stream: Any) -> Any:
    # Transfers are of bytes, since numba has no type for some of NumPy's.
    if not on_host(array):
        return array
    return _view(cuda.to_device(array.view(np.uint8), stream).gpu_data, len(array), array.dtype, stream)


def _downloaded(array: Any, into: Any, stream: Any) -> Any:
    if array is None:
        return None
    into = np.empty(len(array), array.dtype) if into is None else into[: len(array)]
    if len(array):
        _view(array.gpu_data, into.nbytes, np.dtype(np.uint8), stream).copy_to_host(into.view(np.uint8))
    if stream:
        stream.synchronize()
    return into
