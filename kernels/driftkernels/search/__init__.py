"""Brute-force search among points, boxes and spheres, after ArborX's `BruteForce`."""

from driftkernels.search.index import Found, Index, count_within, nearest, within
from driftkernels.search.shapes import Boxes, Intersects, Nearest, Points, Spheres

__all__ = [
    "Boxes",
    "Found",
    "Index",
    "Intersects",
    "Nearest",
    "Points",
    "Spheres",
    "count_within",
    "nearest",
    "within",
]
