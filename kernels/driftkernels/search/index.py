"""The index, and its short forms for points."""

import functools
import importlib
import os
from typing import Any, NamedTuple

import numpy as np

from driftkernels.backend import resolve
from driftkernels.search.metric import Function, Layout, Problem
from driftkernels.search.shapes import (
    Intersects,
    Nearest,
    Shapes,
    Spheres,
    as_shapes,
    on_host,
    one_or_each,
)


class Found(NamedTuple):
    """Query q found `indices[offsets[q]:offsets[q + 1]]`, at those `distances` (from a sphere's centre)."""

    offsets: Any
    indices: Any
    distances: Any


class Index:
    """Shapes to search by brute force, with `query` and `count`.

    Args:
        items: Points, `Boxes` or `Spheres`. It keeps a copy of them.
        period: Makes space wrap around: one length for all axes or one for each, with 0 for an open axis.
        backend: 'auto', 'cuda' or 'cpu'.

    Example:
        >>> Index(points).query(Nearest(points[2:], 2)).indices.tolist()
        [2, 1]
    """

    def __init__(self, items: Any, *, period: Any = None, backend: str = "auto") -> None:
        items = as_shapes(items, "items")
        self.backend = resolve(backend)
        self.kind, self.dimensions, self.dtype = items.kind, items.dimensions, items.dtype
        self._kernels = importlib.import_module(f"driftkernels.search.{self.backend}")
        self._on_device = items.on_device
        self._period = _period(period, items.dimensions)
        self._table = self._table_of(items, items.dtype)

    def __len__(self) -> int:
        return self._table.shape[1]

    @functools.cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of the box around all items: +inf and -inf if there are none."""
        lower, rest = np.split(on_host(self._table), [self.dimensions])
        upper = rest if self.kind == "boxes" else lower
        radii = rest if self.kind == "spheres" else 0
        return (lower - radii).min(axis=1, initial=np.inf), (upper + radii).max(axis=1, initial=-np.inf)

    def query(
        self,
        predicates: Any,
        callback: Function | None = None,
        *,
        arguments: tuple[Any, ...] = (),
        exclude_self: bool = False,
    ) -> Any:
        """The items that each predicate finds, as `Found`.

        With a callback nothing is returned: `callback(query, item, distance, *arguments)` is compiled and
        called for each hit, in the row's order. With `exclude_self`, query i never finds item i.
        """
        shapes, problem = self._problem(predicates, exclude_self)
        callback = getattr(callback, "py_func", callback)
        if callback and not problem.layout.nearest:
            return self._kernels.visit(problem, callback, tuple(arguments))
        lengths = on_host(self._counts(predicates, problem))
        hits = int(lengths.sum()) * (len(shapes) if len(lengths) == 1 else 1)
        _check_room(hits * (8 + np.dtype(problem.layout.dtype).itemsize), self.backend)
        found = self._kernels.rows(problem, lengths)
        if callback:
            return self._kernels.visit_rows(found, callback, tuple(arguments))
        return Found(*(self._delivered(array, shapes) for array in found))

    def count(self, predicates: Any, *, exclude_self: bool = False) -> Any:
        """How many items each predicate finds."""
        shapes, problem = self._problem(predicates, exclude_self)
        counts = self._counts(predicates, problem)
        return self._delivered(np.full(len(shapes), counts) if problem.layout.nearest else counts, shapes)

    def _counts(self, predicates: Any, problem: Problem) -> Any:
        """One for each query, or one for all."""
        if not problem.layout.nearest:
            return self._kernels.count(problem)
        queries, k = problem.queries.shape[1], predicates.k
        k = on_host(one_or_each("k", min(k, len(self)) if type(k) is int else k, queries))
        if k.size and k.dtype.kind == "f":
            raise TypeError(f"k has the type {k.dtype}; use integers")
        if (k < 0).any():
            raise ValueError(f"k is {k.min()}; it should not be negative")
        most = np.uint64(max(len(self) - problem.exclude_self, 0))
        return np.minimum(k.astype(np.uint64), most).astype(np.int64).reshape(-1)

    def _problem(self, predicates: Any, exclude_self: bool) -> tuple[Shapes, Problem]:
        given = predicates.shapes if isinstance(predicates, Intersects | Nearest) else predicates
        shapes, nearest = as_shapes(given, "queries"), isinstance(predicates, Nearest)
        if shapes.dimensions != self.dimensions:
            raise ValueError(
                f"the items have {self.dimensions} dimensions and the queries {shapes.dimensions}"
            )
        if nearest and shapes.kind == "spheres":
            raise TypeError("Nearest takes points or boxes; for spheres, ask with their centres")
        if exclude_self and len(shapes) != len(self):
            raise ValueError(
                f"exclude_self needs a query for each item, and there are {len(shapes)} for {len(self)}"
            )
        dtype = np.result_type(self.dtype, shapes.dtype)
        items = self._table if dtype == self.dtype else self._widened
        period = self._period.astype(dtype)
        inverse = np.divide(1, period, out=np.zeros_like(period), where=period > 0)
        layout = Layout(dtype.name, self.dimensions, self.kind, shapes.kind, bool(period.any()), nearest)
        queries = self._table_of(shapes, dtype)
        return shapes, Problem(layout, items, queries, (*period, *inverse), bool(exclude_self))

    @functools.cached_property
    def _widened(self) -> Any:
        return self._kernels.upload(on_host(self._table).astype(np.float64))

    def _table_of(self, shapes: Shapes, dtype: np.dtype) -> Any:
        if shapes.on_device and self.backend == "cpu":
            raise TypeError("the backend is 'cpu', but an array is on the device; copy it, or use 'cuda'")
        return self._kernels.table(shapes, dtype)

    def _delivered(self, array: Any, shapes: Shapes) -> Any:
        return self._kernels.upload(array) if self._on_device or shapes.on_device else on_host(array)


def nearest(
    points: Any,
    queries: Any,
    k: Any,
    *,
    period: Any = None,
    exclude_self: bool = False,
    backend: str = "auto",
) -> Found:
    """The k points nearest to each query, ordered by distance and then index.

    Args:
        points: An array with a row of coordinates for each.
        queries: Likewise.
        k: One number for all queries, or one for each.
        period: Makes space wrap around: one length for all axes or one for each, with 0 for an open axis.
        exclude_self: Whether query i never finds point i.
        backend: 'auto', 'cuda' or 'cpu'.

    Returns:
        `Found`: query q found `indices[offsets[q]:offsets[q + 1]]`, at those `distances`.

    Example:
        >>> points = np.array([[0.0, 0.0], [1.0, 0.0], [5.0, 0.0]])
        >>> nearest(points, points, 1, exclude_self=True).indices.tolist()
        [1, 0, 1]
    """
    index = Index(as_shapes(points, "points"), period=period, backend=backend)
    return index.query(Nearest(queries, k), exclude_self=exclude_self)


def within(
    points: Any,
    centres: Any,
    radius: Any,
    *,
    period: Any = None,
    exclude_self: bool = False,
    backend: str = "auto",
) -> Found:
    """The points no farther than `radius` from each centre, in index order.

    Args:
        points: An array with a row of coordinates for each.
        centres: Likewise.
        radius: One for all centres, or one for each.
        period: Makes space wrap around: one length for all axes or one for each, with 0 for an open axis.
        exclude_self: Whether query i never finds point i.
        backend: 'auto', 'cuda' or 'cpu'.

    Returns:
        `Found`: query q found `indices[offsets[q]:offsets[q + 1]]`, at those `distances`.

    Example:
        >>> within(points, points[:1], 2).indices.tolist()
        [0, 1]
    """
    index = Index(as_shapes(points, "points"), period=period, backend=backend)
    return index.query(Spheres(centres, radius), exclude_self=exclude_self)


def count_within(
    points: Any,
    centres: Any,
    radius: Any,
    *,
    period: Any = None,
    exclude_self: bool = False,
    backend: str = "auto",
) -> Any:
    """Count the points no farther than `radius` from each centre.

    Args:
        points: An array with a row of coordinates for each.
        centres: Likewise.
        radius: One for all centres, or one for each.
        period: Makes space wrap around: one length for all axes or one for each, with 0 for an open axis.
        exclude_self: Whether query i never finds point i.
        backend: 'auto', 'cuda' or 'cpu'.

    Returns:
        An array with a count for each centre.

    Example:
        >>> count_within(points, points, 2).tolist()
        [2, 2, 1]
    """
    index = Index(as_shapes(points, "points"), period=period, backend=backend)
    return index.count(Spheres(centres, radius), exclude_self=exclude_self)


def _period(period: Any, dimensions: int) -> np.ndarray:
    lengths = on_host(one_or_each("period", 0 if period is None else period, dimensions)).astype(np.float64)
    if not ((lengths == 0) | (lengths >= 1e-18) & (lengths <= 1e18)).all():
        raise ValueError(f"period is {period}; use lengths from 1e-18 to 1e18, or 0 for an open axis")
    return np.broadcast_to(lengths, dimensions)


def _check_room(size: int, backend: str) -> None:
    # The device refuses too large an array at once, where the host would promise it and be killed later.
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if backend == "cpu" and size > memory:
        raise MemoryError(
            f"the hits need {size / 1e9:.1f} GB, and this machine has {memory / 1e9:.1f}; "
            "count them, or take them in a callback"
        )
