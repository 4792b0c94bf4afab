"""The lowest graph of a map with a dispersal matrix, which must be reversible."""

import numpy as np
from scipy import sparse

from driftkernels.coalescence.landscape import MatrixMap
from driftkernels.compiled import cpu_kernel
from driftkernels.multiscale.graph import Graph, NoLadder, habitat_of, places

TOLERANCE = 1e-3  # weights may have been stored with few digits
WIDEST_RANGE = 1e24  # of the cells' masses


def matrix_graph(landscape: MatrixMap) -> Graph:
    """A matrix is reversible if its rows can be scaled so that it is symmetric."""
    y, x = habitat_of(landscape.demes)
    cells, demes = y * landscape.demes.shape[1] + x, landscape.demes[y, x].astype(float)
    forth = sparse.csr_array(landscape.matrix, dtype=np.float64)[cells][:, cells]
    forth.sum_duplicates()
    rows = np.repeat(np.arange(len(cells)), np.diff(forth.indptr))
    forth.data = forth.data / np.maximum.reduceat(forth.data, forth.indptr[:-1])[rows]
    back = forth.T.tocsr()

    def refuse(one: int, other: int, problem: str) -> NoLadder:
        pair = f"(x {x[one]}, y {y[one]}) and (x {x[other]}, y {y[other]})"
        return NoLadder(f"the dispersal matrix is not reversible: between the cells {pair}, {problem}")

    one_way = ((forth != 0) != (back != 0)).tocoo()
    if one_way.nnz:
        raise refuse(one_way.row[0], one_way.col[0], "dispersal goes one way only")
    starts, targets = forth.indptr.astype(np.int64), forth.indices.astype(np.int32)
    factors = _row_factors(starts, targets, forth.data / back.data)
    if not factors.max() < WIDEST_RANGE * factors.min():
        raise NoLadder("the dispersal matrix drives lineages one way too strongly")
    there, home = factors[rows] * forth.data, factors[targets] * back.data
    if len(uneven := np.flatnonzero(np.abs(there - home) > TOLERANCE * there)):
        raise refuse(rows[uneven[0]], targets[uneven[0]], "more lineages go round one way than the other")
    conductance = (there + home) / 2 * (demes[rows] * demes[targets])
    births, apart = np.bincount(rows, conductance), rows != targets
    starts = np.concatenate([[0], np.cumsum(np.bincount(rows[apart], minlength=len(cells)))])
    mass = births / np.broadcast_to(landscape.turnover, landscape.demes.shape)[y, x]
    contact = (demes - 1) / (2 * births)
    return Graph(starts, targets[apart], conductance[apart], mass, births, contact, places(x, y, 0, 0))


@cpu_kernel
def _row_factors(starts: np.ndarray, targets: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Those that make the matrix symmetric along a spanning forest."""
    factors, queue, done, found = np.full(len(starts) - 1, -1.0), np.empty(len(starts), np.int64), 0, 0
    for root in range(len(factors)):
        if factors[root] < 0:
            factors[root], queue[found], found = 1.0, root, found + 1
        while done < found:
            cell, done = queue[done], done + 1
            for entry in range(starts[cell], starts[cell + 1]):
                if factors[targets[entry]] < 0:
                    factors[targets[entry]] = factors[cell] * ratios[entry]
                    queue[found], found = targets[entry], found + 1
    return factors
