"""Search in plain NumPy, with the whole matrix of distances."""

import numpy as np

from driftkernels.search import Boxes, Points, Spheres


def random_shapes(rng, kind, count, dimensions, dtype, coarse):
    """Shapes, and the same as (lower, upper, radius). Coarse ones lie on a lattice, so that ties abound."""

    def draw(*shape):
        return (rng.integers(0, 6, shape) if coarse else 6 * rng.random(shape)).astype(dtype)

    lower, size, radius = draw(count, dimensions), draw(count, dimensions) / 2, draw(count) / 2
    if kind == "boxes":
        return Boxes(lower, lower + size), (lower, lower + size, 0 * radius)
    if kind == "spheres":
        return Spheres(lower, radius), (lower, lower, radius)
    return Points(lower), (lower, lower, 0 * radius)


def distances(items, queries, period=None):
    """By query and item, from the query's box or centre. Periodic space tries the nearby images."""
    total = 0
    for axis in range(items[0].shape[1]):
        ahead = items[0][None, :, axis] - queries[1][:, None, axis]
        behind = queries[0][:, None, axis] - items[1][None, :, axis]
        shifts = [0] if period is None else [turns * period[axis] for turns in range(-3, 4)]
        gap = np.min([np.maximum(np.maximum(ahead - shift, behind + shift), 0) for shift in shifts], axis=0)
        total = total + gap * gap
    return np.maximum(np.sqrt(total) - items[2], 0)


def touching(matrix, radii, exclude_self=False):
    return [
        [item for item in np.flatnonzero(row <= radius) if not (exclude_self and item == query)]
        for query, (row, radius) in enumerate(zip(matrix, radii, strict=True))
    ]


def nearest(matrix, k, exclude_self=False):
    orders = np.argsort(matrix, axis=1, kind="stable")
    rows = [order[order != query] if exclude_self else order for query, order in enumerate(orders)]
    return [row[:most] for row, most in zip(rows, np.broadcast_to(k, len(rows)), strict=True)]


def assert_found(found, rows, matrix):
    lengths = [len(row) for row in rows]
    indices = np.array([item for row in rows for item in row], np.int64)
    np.testing.assert_array_equal(found.offsets, np.cumsum([0, *lengths]), strict=True)
    np.testing.assert_array_equal(found.indices, indices, strict=True)
    expected = matrix[np.repeat(np.arange(len(rows)), lengths), indices]
    np.testing.assert_array_equal(found.distances, expected, strict=True)
