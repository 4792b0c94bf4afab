"""Search on CUDA: moving tables and launching the kernels."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from driftkernels import watchdog
from driftkernels.gpu import cuda
from driftkernels.search import cuda_kernels as kernels
from driftkernels.search.cuda_memory import empty, upload
from driftkernels.search.cuda_nearest import nearest_few
from driftkernels.search.cuda_screen import tile_shape
from driftkernels.search.launch import WARP, launch_for
from driftkernels.search.metric import Function, Problem, offsets_of, scattering_stride
from driftkernels.search.shapes import LARGEST, Shapes, on_host

THREADS = 256  # in the kernels that take one row a thread


class _Wrong:
    """A count of the numbers that `pack` has refused. It only grows, so all calls can share it."""

    def __init__(self, device: int) -> None:
        self.count, self.seen = cuda.to_device(np.zeros(1, np.int64)), 0


_wrong_on = functools.cache(_Wrong)


def table(shapes: Shapes, dtype: np.dtype) -> Any:
    packed = empty((sum(part.values.shape[1] for part in shapes.parts), len(shapes)), dtype)
    wrong, now = _wrong_on(cuda.get_current_device().id), np.zeros(1, np.int64)
    before = wrong.seen
    for at, part in enumerate(shapes.parts if len(shapes) else []):
        floor = at * (2 if shapes.kind == "boxes" else 1)
        _by_row(kernels.pack, len(shapes))(
            upload(part.values), packed, at * shapes.dimensions, floor, LARGEST[dtype.name], wrong.count
        )
    cuda.driver.device_to_host(now, wrong.count, now.nbytes)
    if now[0] != before:
        wrong.seen = now[0]
        shapes.table(dtype)  # which says what is wrong, if it was here
    return packed


def count(problem: Problem) -> Any:
    if _is_empty(problem):
        return upload(np.zeros(problem.queries.shape[1], np.int64))
    counts = empty((problem.queries.shape[1],), np.int64)
    _sweep(kernels.counter, problem, "count")(*problem.arguments, counts)
    cuda.synchronize()
    return counts


def rows(problem: Problem, lengths: np.ndarray) -> tuple[Any, Any, Any]:
    """`lengths` has one for each query, or one for all."""
    queries, few = problem.queries.shape[1], problem.layout.nearest and lengths.max(initial=0) <= WARP
    each = (
        int(lengths[0]) if few and queries and len(lengths) == 1 else 0
    )  # then the kernel writes the offsets
    hits = each * queries or int(np.broadcast_to(lengths, queries).sum())
    offsets = empty((queries + 1,), np.int64) if each else upload(offsets_of(lengths, queries))
    found = offsets, empty((hits,), np.int64), empty((hits,), problem.layout.dtype)
    if hits and few:
        _sweep(nearest_few, problem, "nearest")(*problem.arguments, each, found)
    elif hits and problem.layout.nearest:
        _by_row(kernels.clear, hits)(*found[1:])
        stride = scattering_stride(-(-problem.items.shape[1] // tile_shape(problem.layout)[1]))
        _sweep(kernels.finder, problem, "within", kernels.keep_nearest)(*problem.arguments, stride, found)
    elif hits:
        state = upload(offsets_of(lengths, queries)), *found[1:]
        _sweep(kernels.finder, problem, "within", kernels.store)(*problem.arguments, 1, state)
    cuda.synchronize()
    return found


def visit(problem: Problem, callback: Function, arguments: tuple[Any, ...]) -> None:
    if not _is_empty(problem):
        with _lent(arguments) as state:
            _sweep(kernels.finder, problem, "within", kernels.caller(callback))(*problem.arguments, 1, state)


def visit_rows(found: tuple[Any, ...], callback: Function, arguments: tuple[Any, ...]) -> None:
    if found[1].size:
        with _lent(arguments) as state:
            _by_row(kernels.replayer(callback), len(found[0]))(*found, state)


def _is_empty(problem: Problem) -> bool:
    return not (problem.items.shape[1] and problem.queries.shape[1])


def _by_row(kernel: Any, rows: int) -> Any:
    return kernel[-(-rows // THREADS), THREADS]


def _sweep(make: Function, problem: Problem, variant: str, *take: Function) -> Any:
    launch = launch_for(variant, problem.layout)
    blocks = -(-problem.queries.shape[1] // launch.queries_per_block)
    kernel = make(problem.layout, launch, *take)

    def sweep(*arguments: Any) -> None:
        for portion in watchdog.portions(blocks):
            kernel[len(portion), launch.threads](*arguments, portion.start)

    return sweep


@contextlib.contextmanager
def _lent(arguments: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """A callback's arguments on the device. What it writes to NumPy arrays is copied back."""
    state = tuple(map(upload, arguments))
    yield state
    cuda.synchronize()
    for argument, copy in zip(arguments, state, strict=True):
        if isinstance(argument, np.ndarray) and argument.flags.writeable:
            argument[...] = on_host(copy)
