"""Cells whose parents are listed one by one: dispersal matrices, small maps and the non-spatial models."""

from typing import NamedTuple

import numpy as np
from numba import uint32, uint64
from scipy import sparse
from scipy.sparse import csgraph

from driftkernels.coalescence.alias import alias_table
from driftkernels.coalescence.cells import cell_at, position
from driftkernels.coalescence.landscape import MatrixMap, NonSpatial, SpatiallyImplicit
from driftkernels.coalescence.scenarios.interface import Rates, Scenario, chained_move, rates_of
from driftkernels.compiled import cpu_kernel, inlined
from driftkernels.portable import long_product, wide_product
from driftkernels.prefetch import prefetch
from driftkernels.random import below, chain, high

MOST_ROWS = 1 << 24  # the generator's counter keeps the high bits of a level above those of y
# The columns of `cells`. The first five are the cell's `Rates`.
TURNOVER, LEAVING, PER_LEVEL, HALVINGS, SPECIATES, SLOTS, FIRST_EXIT, EXITS = range(8)
KEEP, OWN, OTHER = range(3)  # the columns of `exits`
CELL_COLUMNS, EXIT_COLUMNS = EXITS + 1, OTHER + 1


class Network(NamedTuple):
    cells: np.ndarray  # a row for each cell of the map
    exits: np.ndarray  # each cell's alias table of the other cells that hold its parents
    width: np.int64

    def deme(self, cell: int) -> int:
        x, y = position(cell)
        inside = 0 <= x < self.width and 0 <= y * self.width < len(self.cells)
        return _of_cell(self, cell, SLOTS) if inside else uint64(0)

    def rates(self, cell: int) -> Rates:
        return (
            _of_cell(self, cell, TURNOVER),
            _of_cell(self, cell, LEAVING),
            _of_cell(self, cell, PER_LEVEL),
            _of_cell(self, cell, HALVINGS),
            _of_cell(self, cell, SPECIATES),
        )

    def move(self, cell: int, draw: int, fresh: int) -> tuple[int, int]:
        return chained_move(self, cell, fresh, chain(draw, fresh)[0])

    def chained_move(self, cell: int, fresh: int, more: int) -> tuple[int, int]:
        (first, rest), exits = _exit(self, cell, fresh), self.exits.flat
        own, other = exits[first + uint64(OWN)], exits[first + uint64(OTHER)]
        parent = own if rest < uint32(exits[first + uint64(KEEP)]) else other
        return parent, below(more, _of_cell(self, parent, SLOTS))

    def prefetch_move(self, cell: int, fresh: int) -> None:
        first = _exit(self, cell, fresh)[0]
        prefetch(self.exits, first)
        prefetch(self.exits, first + uint64(OTHER))  # the row may span two cache lines


@inlined
def _of_cell(network: Network, cell: int, column: int) -> int:
    row = uint32(high(cell) * uint32(network.width) + uint32(cell))
    return network.cells.flat[long_product(row, uint32(CELL_COLUMNS)) + uint64(column)]


@inlined
def _exit(network: Network, cell: int, fresh: int) -> tuple[int, int]:
    """Where a random row of a cell's alias table starts in `exits`, and the 32 bits that choose within it."""
    exits = uint32(_of_cell(network, cell, EXITS))
    scaled = long_product(high(fresh), exits) + uint64(wide_product(uint32(fresh), exits)[0])
    return (_of_cell(network, cell, FIRST_EXIT) + uint64(high(scaled))) * uint64(EXIT_COLUMNS), uint32(scaled)


@cpu_kernel
def _build(
    demes: np.ndarray,
    turnover: np.ndarray,
    width: int,
    starts: np.ndarray,
    parents: np.ndarray,
    weights: np.ndarray,
    exits: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    cells, used = np.zeros((len(demes), CELL_COLUMNS), np.uint64), 0
    shares, others = np.empty(len(demes)), np.empty(len(demes), np.uint64)
    for cell in range(len(demes)):
        if not demes[cell]:
            continue
        largest, staying, leaving, count = 0.0, 0.0, 0.0, 0
        for entry in range(starts[cell], starts[cell + 1]):
            largest = max(largest, weights[entry])  # users' weights may be near the limits of a double
        for entry in range(starts[cell], starts[cell + 1]):
            parent = parents[entry]
            weight = weights[entry] / largest * demes[parent]
            if parent == cell:
                staying += weight
            elif weight > 0.0:
                shares[count] = weight
                others[count] = cell_at(uint32(parent) % width, uint32(parent) // width)
                leaving, count = leaving + weight, count + 1
        rates = rates_of(turnover[cell], leaving / (leaving + staying), demes[cell], True)
        for column, rate in enumerate(rates):
            cells[cell, column] = rate
        cells[cell, SLOTS], cells[cell, FIRST_EXIT], cells[cell, EXITS] = demes[cell], used, count
        for column, alias in enumerate(alias_table(shares[:count])):
            exits[used, KEEP] = high(alias)
            exits[used, OWN], exits[used, OTHER] = others[column], others[uint32(alias)]
            used += 1
    return cells, exits[:used]


def tabulate(landscape: MatrixMap) -> Scenario:
    height, width = landscape.demes.shape
    if height > MOST_ROWS:
        raise ValueError(f"a map with a matrix may have {MOST_ROWS:,} rows, and this one has {height:,}")
    demes = np.ascontiguousarray(landscape.demes, np.int64).ravel()
    turnover = np.broadcast_to(landscape.turnover, (height, width)).ravel().astype(np.float64)
    highest = float(turnover[demes > 0].max())
    matrix = sparse.csr_array(
        landscape.matrix, dtype=np.float64, copy=not landscape.matrix.has_canonical_format
    )
    matrix.sum_duplicates()  # it also sorts, so that the order of a user's list changes nothing
    starts, parents = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    room = np.empty((len(parents), EXIT_COLUMNS), np.uint64)  # NumPy asks for huge pages; numba does not
    cells, exits = _build(demes, turnover / highest, width, starts, parents, matrix.data, room)
    leaving = np.ldexp(cells[:, LEAVING].astype(float), -62 - cells[:, HALVINGS].astype(int))
    components = np.zeros(len(demes), np.int64)
    labels = csgraph.connected_components(matrix, connection="weak")[1]
    components[demes > 0] = np.unique(labels[demes > 0], return_inverse=True)[1]
    return Scenario(
        Network(cells, exits, np.int64(width)),
        turnover=highest,
        mobility=float(np.average(leaving, weights=demes)),
        large_demes=bool(demes.max() > 4),
        costly_moves=True,
        components=components.reshape(height, width),
        extent=(width, height),
        individuals=float(demes.sum(dtype=float)),
    )


def non_spatial(landscape: NonSpatial) -> Scenario:
    return tabulate(MatrixMap(np.array([[landscape.individuals]]), 1.0, sparse.csr_array([[1.0]])))


def spatially_implicit(landscape: SpatiallyImplicit) -> Scenario:
    local, metacommunity, migration = landscape.local, landscape.metacommunity, landscape.migration
    # Divided by the demes, which `tabulate` multiplies back in.
    matrix = sparse.csr_array([[(1 - migration) / local, migration / metacommunity], [0.0, 1.0]])
    scenario = tabulate(MatrixMap(np.array([[local, metacommunity]]), 1.0, matrix))
    scenario.tables.cells[0, SPECIATES] = 0  # nothing speciates locally
    return scenario
