"""Distances between shapes, written once for both back ends.

Every step is rounded as NumPy rounds it, so the back ends agree bit for bit. Inner loops compare a *measure*,
which grows with the distance and is mostly its square, with a *limit*, and so take no root.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic, register_jitable

Function = Callable[..., Any]
NO_ITEM = np.iinfo(np.int64).max


class Layout(NamedTuple):
    """All that a kernel is compiled for."""

    dtype: str
    dimensions: int
    items: str  # a kind of shape
    queries: str
    periodic: bool
    nearest: bool

    @property
    def squares(self) -> bool:
        """Whether gaps are squared. To tell if boxes touch they are not, for a tiny one would vanish."""
        return self.nearest or "spheres" in (self.items, self.queries)

    def columns(self, kind: str) -> int:
        return {"points": self.dimensions, "boxes": 2 * self.dimensions, "spheres": self.dimensions + 1}[kind]


class Metric(NamedTuple):
    measure: Function  # (items, item, queries, query, period)
    distance: Function  # of a measure
    limit_of: Function  # (queries, query): the largest measure of an item that touches the query
    limit_around: Function  # of a distance: no item that near has a larger measure


class Problem(NamedTuple):
    """A search, with its tables where the back end wants them."""

    layout: Layout
    items: Any
    queries: Any
    period: tuple[Any, ...]  # of each axis, or 0, and then their inverses
    exclude_self: bool

    @property
    def arguments(self) -> tuple[Any, ...]:
        return self[1:]


def offsets_of(lengths: np.ndarray, rows: int) -> np.ndarray:
    """Of rows that have a length each, or one for all."""
    offsets = np.zeros(rows + 1, np.int64)
    np.cumsum(np.broadcast_to(lengths, rows), out=offsets[1:])
    return offsets


def named(function: Function, *variant: Any) -> Function:
    """Give a closure a name of its own. Cached machine code is linked by name and argument types."""
    function.__qualname__ += "_" + "_".join(map(str, variant))
    return function


def inlined(function: Function, *variant: Any) -> Function:
    """A closure as a helper for kernels on either back end."""
    return register_jitable(forceinline=True)(named(function, *variant))


@intrinsic
def fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fma(*arguments)

    return a(a, a, a), generate


@register_jitable
def precedes(distance: Any, index: Any, other_distance: Any, other_index: Any) -> Any:
    return (distance < other_distance) | ((distance == other_distance) & (index < other_index))


def scattering_stride(tiles: int) -> int:
    """A step that visits all tiles, far apart. In order, sorted items would each be a new nearest."""
    return next(step for step in range(int(0.618 * tiles), tiles + 2) if step and math.gcd(step, tiles) == 1)


@functools.cache
def metric(layout: Layout) -> Metric:
    real = np.dtype(layout.dtype).type
    zero, infinity, dimensions = real(0), real(np.inf), layout.dimensions
    round_items, round_queries = layout.items == "spheres", layout.queries == "spheres"
    slack, tiny = real(1 + 8 * np.finfo(real).eps), np.finfo(real).tiny

    def distance(measure: Any) -> Any:
        return measure if round_items else math.sqrt(measure)

    def limit_of(queries: Any, query: Any) -> Any:
        radius = abs(queries[dimensions, query]) if round_queries else zero  # it may be -0
        if round_items or not round_queries:
            return radius
        # The radius squared can be a step or two off the last number whose root is within the radius.
        limit = radius * radius
        while math.sqrt(limit) <= radius:
            limit = math.nextafter(limit, infinity)
        while math.sqrt(limit) > radius:
            limit = math.nextafter(limit, zero)
        return limit

    def limit_around(distance: Any) -> Any:
        return distance if round_items else distance * distance * slack + tiny

    return Metric(_measure(layout), *(inlined(each, *layout) for each in (distance, limit_of, limit_around)))


def _measure(layout: Layout) -> Function:
    real, dimensions, periodic = np.dtype(layout.dtype).type, layout.dimensions, layout.periodic
    zero, half = real(0), real(0.5)
    rounder = real(1.5 / np.finfo(real).eps)  # so large that adding it leaves no fraction
    item_top, query_top = (dimensions * (kind == "boxes") for kind in (layout.items, layout.queries))
    boxes, round_items = bool(item_top or query_top), layout.items == "spheres"
    squares = layout.squares

    def measure(items: Any, item: Any, queries: Any, query: Any, period: Any) -> Any:
        total = zero
        for axis in range(dimensions):
            gap = items[axis, item] - queries[query_top + axis, query]
            behind = queries[axis, query] - items[item_top + axis, item] if boxes else -gap
            if periodic:
                turns = fma((gap - behind) * half, period[dimensions + axis], rounder) - rounder
                gap, behind = fma(-turns, period[axis], gap), fma(turns, period[axis], behind)
            if boxes:
                gap = max(max(gap, behind), zero)
            if not squares:
                total += abs(gap)
            elif axis == 0:
                total = fma(gap, gap, total)
            else:
                total += fma(gap, gap, zero)  # CUDA would fuse a plain product with the sum
        return max(math.sqrt(total) - items[dimensions, item], zero) if round_items else total

    return inlined(measure, *layout)
