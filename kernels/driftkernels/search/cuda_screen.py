"""Tiles of shapes in shared memory, and the rough measure with which the CUDA kernels screen them.

Between points, |p - q|² = |p|² - 2 p·q + |q|² takes one instruction an axis where the plain sum takes three.
It loses digits, so p and q count from the block's first query, and what comes within the bound on its error
is decided by the exact measure. For other shapes, and in periodic space, the rough measure is the exact one.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numba import uint32

from driftkernels.gpu import cuda
from driftkernels.search.launch import Launch
from driftkernels.search.metric import Function, Layout, fma, inlined, metric

TILE_BYTES = 32768


class Screen(NamedTuple):
    tile_shape: tuple[int, int]
    stage_queries: Function  # (queries, start, asked, asked)
    stage_items: Function  # (items, start, tiled, asked)
    hold: Function  # (asked, place, mine, own): takes a query into registers
    rough: Function  # (tiled, at, mine, own, period): about the measure, less the query's `offset`
    offset: Function  # (asked, place)
    error: Function  # (offset, measure): `rough` is off by no more near that measure; 0 if it is exact


def _expands(layout: Layout) -> bool:
    return layout.items == "points" and layout.queries != "boxes" and layout.squares and not layout.periodic


def tile_shape(layout: Layout) -> tuple[int, int]:
    """Rows and items. An expanded tile has the shifted coordinates and their square below the plain ones."""
    rows = layout.columns(layout.items) + _expands(layout) * (layout.dimensions + 1)
    return rows, min(1024, 1 << (TILE_BYTES // (rows * np.dtype(layout.dtype).itemsize)).bit_length() - 1)


@functools.cache
def screen(layout: Layout, launch: Launch) -> Screen:
    real, dimensions, expands = np.dtype(layout.dtype).type, layout.dimensions, _expands(layout)
    zero, columns, measure = real(0), layout.columns(layout.queries), metric(layout).measure
    # All roundings come to less than (2.5 dimensions + 7) eps (|p|² + |q|²), and |p|² <= 2 |q|² + 2 |p - q|².
    slack, tiny = real(3 * (3 * dimensions + 10) * np.finfo(real).eps), np.finfo(real).tiny

    def hold(asked: Any, place: Any, mine: Any, own: Any) -> None:
        for column in range(columns):
            value = asked[column, place]
            mine[column, own] = real(-2) * (value - asked[column, 0]) if expands else value

    def expanded(tiled: Any, at: Any, mine: Any, own: Any, period: Any) -> Any:
        total = tiled[2 * dimensions, at]
        for axis in range(dimensions):
            total = fma(tiled[dimensions + axis, at], mine[axis, own], total)
        return total

    def offset(asked: Any, place: Any) -> Any:
        total = zero
        for axis in range(dimensions if expands else 0):
            shifted = asked[axis, place] - asked[axis, 0]
            total = fma(shifted, shifted, total)
        return total

    def error(offset: Any, measure: Any) -> Any:
        return (offset + measure) * slack + tiny if expands else zero

    shape = tile_shape(layout)
    return Screen(
        shape,
        _stager(layout.dtype, columns, launch.queries_per_block, launch.threads, False),
        _stager(layout.dtype, layout.columns(layout.items), shape[1], launch.threads, expands),
        inlined(hold, *layout),
        inlined(expanded, *layout) if expands else measure,
        inlined(offset, *layout),
        inlined(error, *layout),
    )


@functools.cache
def _stager(dtype: str, columns: int, size: int, threads: int, expands: bool) -> Function:
    zero = np.dtype(dtype).type(0)

    def stage(table: Any, start: int, shared: Any, asked: Any) -> None:
        """Copy shapes to shared memory, repeating the last one beyond the table's end."""
        cuda.syncthreads()
        last = uint32(min(size, table.shape[1] - start) - 1)
        for turn in range((size + threads - 1) // threads):
            at, square = uint32(turn * threads + cuda.threadIdx.x), zero
            if size % threads == 0 or at < size:
                row = np.uint64(start + min(at, last))
                for column in range(columns):
                    shared[column, at] = value = table[column, row]
                    if expands:
                        shared[columns + column, at] = shifted = value - asked[column, 0]
                        square = fma(shifted, shifted, square)
                if expands:
                    shared[2 * columns, at] = square
        cuda.syncthreads()

    return inlined(stage, dtype, columns, size, threads, expands)
