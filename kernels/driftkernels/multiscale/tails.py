"""The long jumps of a fat-tailed kernel, as a few edges from each node for each octave of distance.

A node's conductance to each octave is summed over a pyramid of the map, as in a multipole method, so even
a remote speck is left at the right rate. Only the ends of the edges are drawn at random.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels import threads
from driftkernels.compiled import cpu_kernel, inlined
from driftkernels.multiscale.graph import Edges, Rows, rows_from
from driftkernels.multiscale.mixture import Mixture
from driftkernels.multiscale.plane import LOG2_E, normal_offset
from driftkernels.portable import bits_of, exp2, from_bits
from driftkernels.random import chain, hashed, mix, unit

NEAR = 2  # squares, within which a square of the pyramid is opened
DRAWS = 4  # edges from a node for each level of the pyramid
FEW_NODES = 400  # below which noise averages out less, and more are drawn
STRATA = 12  # jumps drawn from a node to beyond the pyramid, each from a range half as likely as the last
TABLE_BITS, ONE = 47, 1023 << 52  # the density is tabulated at doubles from 1 up with this many low bits 0
DEMES, X, Y, SQUARE = range(4)  # the columns of a pyramid: sums over the individuals of each square


class Pyramid(NamedTuple):
    sums: np.ndarray  # level after level, each row by row
    levels: np.ndarray  # the first row of `sums`, the width and the height of each
    nodes: np.ndarray  # of the lowest squares, which are blocks


class Jumps(NamedTuple):
    """Drawn from the kernel."""

    origin: np.ndarray
    x: np.ndarray  # where it lands
    y: np.ndarray
    component: np.ndarray
    weight: np.ndarray  # the share of all jumps that it stands for


def far_edges(
    mixture: Mixture,
    first: int,
    demes: np.ndarray,
    nodes: np.ndarray,
    bits: tuple[int, int],
    copies: tuple[int, int],
) -> tuple[Edges, np.ndarray]:
    """Of the components from `first` on: each node's part of the conductances, and its sum of D times demes.

    `nodes` has each habitat cell's. The pyramid holds `copies` of the map on each side, along x and y.
    """
    aspect = float(mixture.sigmas[-1, 1] / mixture.sigmas[-1, 0])
    pyramid, squares = _pyramid(demes, nodes, bits, copies, aspect)
    variances = mixture.sigmas[first:, 0] * mixture.sigmas[first:, 0] + 1 / 12
    table, neighbours = _densities(mixture.shares[first:] / aspect, variances), np.empty(len(squares))
    spans = threads.spans(len(squares), 256)
    starts, targets, conductance = rows_from(_far_rows, spans, pyramid, squares, table, neighbours)
    return (
        np.repeat(np.arange(len(squares), dtype=np.int32), np.diff(starts)),
        targets,
        conductance,
    ), neighbours


def _pyramid(
    demes: np.ndarray, nodes: np.ndarray, bits: tuple[int, int], copies: tuple[int, int], aspect: float
) -> tuple[Pyramid, np.ndarray]:
    """And each node's column and row in it. Distances along y are divided by the aspect."""
    (y, x), count = np.nonzero(demes), int(nodes.max()) + 1
    height, width = (((side - 1) >> bit) + 1 for side, bit in zip(demes.shape, bits[::-1], strict=True))
    squares, individuals = np.empty((count, 2), np.int64), demes[y, x].astype(float)
    squares[nodes, 0], squares[nodes, 1] = x >> bits[0], y >> bits[1]
    columns, rows = 2 * copies[0] + 1, 2 * copies[1] + 1
    level = np.zeros((rows * height, columns * width, 4))
    owners = np.full(level.shape[:2], -1, np.int32)
    for down, across in np.ndindex(rows, columns):
        u, v = x + float(across * demes.shape[1]), (y + down * demes.shape[0]) / aspect
        at = squares[:, 1] + down * height, squares[:, 0] + across * width
        level[at] = np.column_stack(
            [np.bincount(nodes, individuals * term) for term in (1, u, v, u * u + v * v)]
        )
        owners[at] = np.arange(count)
    levels = [level]
    while max(level.shape[:2]) > NEAR + 1:
        even = np.pad(level, [(0, level.shape[0] % 2), (0, level.shape[1] % 2), (0, 0)])
        levels.append(level := even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2])
    shapes = np.array([level.shape[1::-1] for level in levels])
    sizes = shapes.prod(axis=1)
    sums = np.concatenate([level.reshape(-1, 4) for level in levels])
    pyramid = Pyramid(sums, np.column_stack([np.cumsum(sizes) - sizes, shapes]), owners)
    return pyramid, squares + np.array(copies) * [width, height]


@cpu_kernel
def _densities(shares: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The kernel's density and its Laplacian, by one plus the square of the distance."""
    table = np.zeros((66 << 52 - TABLE_BITS, 2))
    for row, component in np.ndindex(len(table), len(shares)):
        variance = variances[component]
        power = (from_bits(uint64(ONE + (row << TABLE_BITS))) - 1) / (2 * variance)
        if power < 200:
            density = shares[component] / (2 * math.pi * variance) * exp2(-power * LOG2_E)
            table[row, 0] += density
            table[row, 1] += density * 2 * (power - 1) / variance
    return table


@inlined
def _mean_density(table: np.ndarray, square: float, spread: float) -> float:
    """Over individuals whose middle is at this squared distance, with this mean square about it."""
    bits = int64(bits_of(1 + square)) - ONE
    row, part = bits >> TABLE_BITS, (bits & (1 << TABLE_BITS) - 1) / (1 << TABLE_BITS)
    density = table[row, 0] + part * (table[row + 1, 0] - table[row, 0])
    return density + max(-density / 2, table[row, 1] * spread / 4)


@cpu_kernel
def _node_within(
    pyramid: Pyramid,
    table: np.ndarray,
    origin: tuple[float, float],
    level: int,
    column: int,
    row: int,
    bits: int,
) -> int:
    """Where a jump from the origin lands in a square. Its nearer quarters are likelier."""
    sums = pyramid.sums
    for below in range(level - 1, -1, -1):
        first, width, height = pyramid.levels[below]
        top, left, total = 2 * row, 2 * column, 0.0
        for quarter in range(4):
            x, y = left + (quarter & 1), top + (quarter >> 1)
            if x < width and y < height and sums[first + y * width + x, DEMES] > 0:
                square = sums[first + y * width + x]
                u, v = square[X] / square[DEMES] - origin[0], square[Y] / square[DEMES] - origin[1]
                weight = square[DEMES] * (_mean_density(table, u * u + v * v, 0.0) + 1e-200)
                total, bits = total + weight, mix(bits)
                if unit(bits) * total <= weight:
                    column, row = x, y
    return pyramid.nodes[row, column]


@cpu_kernel
def _far_rows(
    pyramid: Pyramid, squares: np.ndarray, table: np.ndarray, neighbours: np.ndarray, start: int, end: int
) -> Rows:
    sums, side, draws = pyramid.sums, 4 * NEAR + 2, DRAWS * (1 + FEW_NODES // len(squares))
    room = (end - start) * ((2 * NEAR + 1) ** 2 + draws * len(pyramid.levels))
    lengths, targets, values = np.empty(end - start, np.int64), np.empty(room, np.int32), np.empty(room)
    running, used = np.empty(side * side), 0
    for node in range(start, end):
        home = squares[node, 1] * pyramid.levels[0, 1] + squares[node, 0]
        deme, before, neighbours[node] = sums[home, DEMES], used, 0.0
        middle = sums[home, X] / deme, sums[home, Y] / deme
        own_spread = sums[home, SQUARE] / deme - middle[0] * middle[0] - middle[1] * middle[1]
        for level in range(len(pyramid.levels)):
            first, width, height = pyramid.levels[level]
            column, row, total = squares[node, 0] >> level, squares[node, 1] >> level, 0.0
            left, top = (column & -2) - 2 * NEAR, (row & -2) - 2 * NEAR
            for at in range(side * side):
                x, y, running[at] = left + at % side, top + at // side, total
                near, there = max(abs(x - column), abs(y - row)) <= NEAR, first + y * width + x
                if not (0 <= x < width and 0 <= y < height) or (near and level) or not sums[there, DEMES]:
                    continue
                others = sums[there, DEMES]
                u, v = sums[there, X] / others, sums[there, Y] / others
                # Between near blocks, a spread would only add to the variance of the jumps.
                spread = 0.0 if near else sums[there, SQUARE] / others - u * u - v * v + own_spread
                u, v = u - middle[0], v - middle[1]
                weight = others * _mean_density(table, u * u + v * v, spread)
                neighbours[node] += weight
                if near:
                    targets[used], values[used], used = pyramid.nodes[y, x], deme * weight / 2, used + 1
                else:  # the emptier of two squares draws most of the edges between them
                    total += weight * others / (others + sums[first + row * width + column, DEMES])
                    running[at] = total
            phase, bits = hashed(uint64(node), uint64(level), uint64(0))
            for draw in range(draws if total > 1e-100 else 0):
                at = np.searchsorted(running, total * ((draw + unit(phase)) / draws))
                bits = chain(bits, phase)[0]
                targets[used] = _node_within(
                    pyramid, table, middle, level, left + at % side, top + at // side, bits
                )
                values[used], used = deme * total / draws, used + 1
        lengths[node - start] = used - before
    return lengths, targets[:used], values[:used]


def drawn_jumps(mixture: Mixture, first: int, x: np.ndarray, y: np.ndarray, bits: tuple[int, int]) -> Jumps:
    """Of the components from `first` on, from anywhere in the blocks with these first cells."""
    wider = np.cumsum(mixture.shares[first:][::-1])
    found = Jumps(*_draw(wider, mixture.sigmas[::-1].copy(), x, y, 1 << bits[0], 1 << bits[1]))
    return found._replace(component=len(mixture.shares) - 1 - found.component)


@cpu_kernel
def _draw(
    wider: np.ndarray, sigmas: np.ndarray, x: np.ndarray, y: np.ndarray, width: int, height: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(x) * STRATA if len(wider) else 0
    whole, weights = np.empty((4, count), np.int64), np.empty(count)
    for jump in range(count):
        origin, stratum = divmod(jump, STRATA)
        most = wider[-1] / (1 << stratum)
        weights[jump] = most if stratum == STRATA - 1 else most / 2
        choice, within = hashed(uint64(jump), uint64(width), uint64(1))
        component = np.searchsorted(wider, most - weights[jump] * unit(choice))
        length, turn = chain(choice, within)
        dx, dy = normal_offset(sigmas[component, 0], sigmas[component, 1], length, turn)
        whole[0, jump], whole[3, jump] = origin, component
        whole[1, jump] = x[origin] + (int64(within) & width - 1) + dx
        whole[2, jump] = y[origin] + (int64(within) >> 32 & height - 1) + dy
    return whole[0], whole[1], whole[2], whole[3], weights
