"""The endless habitat around a map, as rings of square nodes that double in size away from it.

A lineage that has come as far as a ring is old enough for nodes of that size.
"""

import math
from typing import NamedTuple

import numpy as np

from driftkernels.multiscale.graph import MIDDLE, Edges, places
from driftkernels.multiscale.plane import Plane, Walk

WIDTH = 8  # nodes across a ring, at least


class Ring(NamedTuple):
    walk: Walk  # its bits are the size of the nodes
    nodes: np.ndarray
    x: np.ndarray  # of each node's first cell
    y: np.ndarray
    steps: Edges  # among its nodes, and to those within
    merging_time: float

    @property
    def cells(self) -> float:
        """In each node."""
        return float(1 << sum(self.walk.bits))

    def places(self, bits: tuple[int, int]) -> np.ndarray:
        return places(self.x, self.y, *bits)


def rings_around(
    plane: Plane, within: np.ndarray, corner: tuple[int, int], bits: tuple[int, int]
) -> list[Ring]:
    """Out to the ends of the torus. `within` has the nodes of the blocks inside, by row and column, from the
    cell `corner`. Its bounds are those of blocks twice as large."""
    rings: list[Ring] = []
    count, low = int(within.max()) + 1, np.array(corner) >> bits
    while True:
        bits, low = (bits[0] + 1, bits[1] + 1), low // 2
        high, limit = low + np.array(within.shape[::-1]) // 2, MIDDLE >> np.array(bits)
        before, after = (
            low - np.maximum(low - WIDTH & -2, -limit),
            np.minimum(high + WIDTH + 1 & -2, limit) - high,
        )
        if not (before + after).any():
            return rings
        border = np.column_stack([before, after])[::-1]
        nodes = np.pad(np.full(np.array(within.shape) // 2, -1, np.int32), border)
        row, column = np.nonzero(nodes == 0)
        nodes[row, column] = count + np.arange(len(row))
        fine = nodes.repeat(2, 0).repeat(2, 1)
        fine[fine < 0] = within.ravel()
        walk, low = plane.walk(bits), low - before
        x, y = column + low[0] << bits[0], row + low[1] << bits[1]
        steps = _steps(fine, count, walk.rates[:2] / 2 * float(plane.deme**2 << sum(bits)))
        rings.append(
            Ring(walk, nodes[row, column], x, y, steps, plane.merging_time(walk, 1 / math.fsum(walk.rates)))
        )
        within, count = nodes, count + len(row)


def _steps(fine: np.ndarray, first: int, conductances: np.ndarray) -> Edges:
    """From the nodes of squares half as large as the ring's, whose nodes start with `first`."""
    parts = []
    for grid, conductance in zip((fine.T, fine), conductances, strict=True):
        face = (grid[:-1] != grid[1:]) & (np.maximum(grid[:-1], grid[1:]) >= first)
        one, other = grid[:-1][face], grid[1:][face]
        parts.append((one, other, conductance / np.where(np.minimum(one, other) < first, 1.5, 2.0)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))  # type: ignore[return-value]
