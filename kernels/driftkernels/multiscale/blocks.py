"""The lowest graph of a map with a dispersal kernel. Its nodes are blocks of cells, about a jump across."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from driftkernels import threads
from driftkernels.compiled import cpu_loop
from driftkernels.multiscale.graph import Graph, Rows, each_span, grouped, habitat_of, places, rows_from
from driftkernels.multiscale.mixture import Mixture

WIDEST_GAP = 1.5  # sigmas between the cells of a block along an axis, so that it needs no splitting
RELAXATIONS = 3  # jumps over which a cell's coordinates are smoothed
COMMON = 0.01  # of the likeliest jump's chance; rarer jumps play no part in that
RARE = 1e-5  # of the same; such a jump is left out where two shorter ones carry far more
FAR_MORE = 1e3
NEVER = 1e-18  # of the same; a jump this rare plays no part at any speciation probability


class Cells(NamedTuple):
    """A map's habitat cells."""

    number: np.ndarray  # row by row, with a border as wide as the stencil's reach; -1 for no habitat
    width: int  # of those rows
    x: np.ndarray
    y: np.ndarray
    deme: np.ndarray
    node: np.ndarray


class Stencil(NamedTuple):
    """Jumps and their chances."""

    dx: np.ndarray
    dy: np.ndarray
    offset: np.ndarray  # in `Cells.number`, from the corner of the stencil
    weight: np.ndarray
    halfway: np.ndarray  # the offset of the cell in the middle
    bypass: np.ndarray  # a jump is left out if that cell's deme times this exceeds the demes at both ends


class Blocks(NamedTuple):
    cells: Cells
    bits: tuple[int, int]  # a block is 2**bits cells along x and y
    rows: Rows
    neighbours: np.ndarray  # by cell, the sum of D times the deme of each parent's cell

    def graph(self, turnover: np.ndarray, corner: tuple[int, int]) -> Graph:
        """From each cell's turnover, and the x and y of the first, at which a block starts."""
        cells = self.cells
        births = cells.deme * self.neighbours
        mass = births / turnover
        node_mass, node_births = np.bincount(cells.node, mass), np.bincount(cells.node, births)
        # The resistance of slots that fill evenly, less that of the step into the node, which a walk has too.
        contact = (node_mass / np.bincount(cells.node, mass * self.neighbours) - 1 / node_births) / 2
        place = np.empty(len(contact), np.uint64)
        place[cells.node] = places(cells.x + corner[0], cells.y + corner[1], *self.bits)
        return Graph(*self.rows, node_mass, node_births, contact, place)


def block_bits(mixture: Mixture) -> tuple[int, int]:
    # The components that weigh most in the chance of a very short jump set the scale.
    middle = np.argmax(mixture.shares / (1e-30 + mixture.sigmas.prod(axis=1)))
    x_bits, y_bits = (
        int(1 + min(WIDEST_GAP * sigma, 2**30)).bit_length() - 1 for sigma in mixture.sigmas[middle]
    )
    return min(x_bits, y_bits + 2), min(y_bits, x_bits + 2)


def kernel_weights(mixture: Mixture, components: int, reach: tuple[int, int]) -> np.ndarray:
    """D of a mixture's first components, by dy and dx."""
    x_reach, y_reach = reach
    weights = np.zeros((2 * y_reach + 1, 2 * x_reach + 1))
    for at in range(components):
        weights += mixture.shares[at] * mixture.steps(at, 1, y_reach)[:, None] * mixture.steps(at, 0, x_reach)
    return weights


def blocks_of(demes: np.ndarray, weights: np.ndarray, bits: tuple[int, int], wraps: bool) -> Blocks:
    (y, x), (_, width) = habitat_of(demes), demes.shape
    number = np.full(demes.shape, -1, np.int32)
    number[y, x] = np.arange(len(y), dtype=np.int32)
    border = [(side // 2, side // 2) for side in weights.shape]
    number = np.pad(number, border, "wrap") if wraps else np.pad(number, border, constant_values=-1)
    block = (y >> bits[1]) * ((width >> bits[0]) + 1) + (x >> bits[0])
    used = np.zeros(block.max() + 1, np.int32)
    used[block] = 1
    node = (np.cumsum(used, dtype=np.int32) - 1)[block]
    cells = Cells(number.ravel(), len(number[0]), x, y, demes[y, x].astype(float), node)
    nodes = int(node.max()) + 1
    starts, members = grouped(node, nodes)
    shift, offset = _potentials(cells, _stencil(cells, weights, COMMON * weights.max()), any(bits))
    stencil, neighbours = _stencil(cells, weights, NEVER * weights.max()), np.empty(len(x))
    widest = math.prod((side >> bit) + 4 for side, bit in zip(weights.shape, bits[::-1], strict=True))
    given = cells, stencil, starts, members, shift, offset, neighbours
    rows = rows_from(_block_rows, threads.spans(nodes, 256, per_thread=4), min(widest, nodes), nodes, *given)
    return Blocks(cells, bits, rows, neighbours)


def _stencil(cells: Cells, weights: np.ndarray, least: float) -> Stencil:
    row, column = np.nonzero(weights > least)
    (y_reach, x_reach), weight = np.array(weights.shape) // 2, weights[row, column]
    dx, dy = column - x_reach, row - y_reach
    longer_half = weights[y_reach + (np.abs(dy) + 1) // 2, x_reach + (np.abs(dx) + 1) // 2]
    bypass = np.where(weight < RARE * weights.max(), longer_half / weight / FAR_MORE, 0)
    halfway = (y_reach + dy // 2) * cells.width + x_reach + dx // 2
    return Stencil(dx.astype(float), dy.astype(float), row * cells.width + column, weight, halfway, bypass)


def _potentials(cells: Cells, stencil: Stencil, needed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Two smooth potentials: where a lineage is, on average, after a few jumps.

    Each is given less the cell's own coordinate, and less its mean over the cell's block.
    """
    shift, offset = np.zeros((2, len(cells.x), 2))
    if needed:
        for _ in range(RELAXATIONS):
            shift, rough = np.empty_like(shift), shift
            each_span(_relax, threads.spans(len(shift), 1024), cells, stencil, rough, shift)
        for axis, coordinate in enumerate((cells.x, cells.y)):
            potential = coordinate + shift[:, axis]
            mean = np.bincount(cells.node, potential * cells.deme) / np.bincount(cells.node, cells.deme)
            offset[:, axis] = potential - mean[cells.node]
    return shift, offset


@cpu_loop
def _relax(
    cells: Cells, stencil: Stencil, shift: np.ndarray, smoother: np.ndarray, first: int, end: int
) -> None:
    for cell in range(first, end):
        corner, total, along_x, along_y = cells.y[cell] * cells.width + cells.x[cell], 0.0, 0.0, 0.0
        for jump in range(len(stencil.weight)):
            parent = cells.number[uint64(corner + stencil.offset[jump])]
            if parent >= 0:
                weight = stencil.weight[jump] * cells.deme[parent]
                total += weight
                along_x += weight * (stencil.dx[jump] + shift[parent, 0])
                along_y += weight * (stencil.dy[jump] + shift[parent, 1])
        smoother[cell, 0], smoother[cell, 1] = along_x / total, along_y / total


def _block_rows(widest: int, nodes: int, *arguments: Any) -> Rows:
    *given, first, end = arguments
    room = (end - first) * widest
    lengths, targets, scaled = np.empty(end - first, np.int64), np.empty(room, np.int32), np.empty(room)
    _fill_rows(*given, (lengths, targets, scaled), np.zeros(nodes, np.int64), np.zeros((widest, 5)), first)
    return lengths, targets[: lengths.sum()], scaled[: lengths.sum()]


@cpu_loop
def _fill_rows(
    cells: Cells,
    stencil: Stencil,
    starts: np.ndarray,
    members: np.ndarray,
    shift: np.ndarray,
    offset: np.ndarray,
    neighbours: np.ndarray,
    rows: Rows,
    after: np.ndarray,
    sums: np.ndarray,
    first: int,
) -> None:
    """No rare crossing of a gap is lost. Sums are scaled as in `coarsening`.

    `after` is room for the entry after each target's latest. `sums` is room for each entry's conductance,
    and along x and y its currents and its drops.
    """
    (lengths, targets, scaled), used = rows, 0
    for node in range(first, first + len(lengths)):
        row = used
        for at in range(starts[node], starts[node + 1]):
            cell = uint64(members[at])
            corner, total = cells.y[cell] * cells.width + cells.x[cell], 0.0
            for jump in range(len(stencil.weight)):
                parent = cells.number[uint64(corner + stencil.offset[jump])]
                if parent < 0:
                    continue
                there = uint64(parent)  # so that numba does not test for a negative index
                weight, target = stencil.weight[jump] * cells.deme[there], uint64(cells.node[there])
                total += weight
                if target == uint64(node):
                    continue
                if stencil.bypass[jump]:
                    between = cells.number[uint64(corner + stencil.halfway[jump])]
                    ends = max(cells.deme[cell], cells.deme[there])
                    if between >= 0 and cells.deme[uint64(between)] * stencil.bypass[jump] > ends:
                        continue
                if after[target] <= row:
                    targets[used], after[target] = target, used + 1
                    used += 1
                into, weight = uint64(after[target] - 1 - row), weight * cells.deme[cell]
                along_x = stencil.dx[jump] + shift[there, 0] - shift[cell, 0]
                along_y = stencil.dy[jump] + shift[there, 1] - shift[cell, 1]
                sums[into, 0] += weight
                sums[into, 1] += weight * along_x
                sums[into, 2] += weight * along_y
                sums[into, 3] += weight * (along_x - offset[there, 0] + offset[cell, 0])
                sums[into, 4] += weight * (along_y - offset[there, 1] + offset[cell, 1])
            neighbours[cell] = total
        for entry in range(used - row):
            current = sums[entry, 1] * sums[entry, 1] + sums[entry, 2] * sums[entry, 2]
            drop = sums[entry, 3] * sums[entry, 3] + sums[entry, 4] * sums[entry, 4]
            scaled[row + entry] = sums[entry, 0] * (math.sqrt(current / drop) if 0 < current < drop else 1.0)
            for column in range(5):
                sums[entry, column] = 0.0
        lengths[node - first] = used - row
