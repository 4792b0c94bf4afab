"""How a map's habitat hangs on the units that are chosen, edges included.

A *place* is a cell of the habitat map, and a *site* is one guild's part of a simulated cell. A *piece* is
all of a site's habitat that lies in one unit, and would be edge beside the same others.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse

from driftkernels import threads
from driftkernels.compiled import cpu_kernel
from driftkernels.multiscale.graph import rows_from
from driftkernels.random import mix

MOST_LINKS = 3e8  # from places to the units that could make them edge
SAMPLED = 257  # one place in so many is looked at first, to foresee that number
GRADES = 8  # in which the cores of places are told apart


class TooManyLinks(ValueError):
    """Edges reach over too many units."""


class Places(NamedTuple):
    """Those that are habitat with or without a plan."""

    flat: np.ndarray  # where each is on the map
    individuals: np.ndarray  # by place, before edge effects: without its unit, and with it
    shares: sparse.csr_array  # by site and place, of those individuals


class Edges(NamedTuple):
    steps: np.ndarray  # the rows and columns from a place to all others that are within the depth
    standing: np.ndarray  # by row and column, the chance of being habitat: without its unit, and with it
    density: float
    turnover: float


class Pieces(NamedTuple):
    site: np.ndarray
    unit: np.ndarray  # or -1
    individuals: np.ndarray  # as those of `Places`
    core: np.ndarray  # the share that is no edge, if all its links are chosen
    starts: np.ndarray  # of each piece's links
    links: np.ndarray  # a unit nearby
    spared: np.ndarray  # by link, the share of the core that is left if that unit is not chosen
    unit_starts: np.ndarray  # of each unit's entries in `of_units`
    of_units: np.ndarray  # the pieces that are in a unit, or linked to it
    edge_density: float
    edge_turnover: float


def pieces_of(places: Places, unit_map: np.ndarray, units: int, edges: Edges | None) -> Pieces:
    """`unit_map` has each place's unit, or -1, by row and column."""
    unit, everywhere = unit_map.ravel()[places.flat], np.arange(len(places.flat) + 1)
    if edges:
        kind, unit, core, spared = _kinds(places, unit_map, units, edges)
    else:
        kind, unit = unit + 1, np.arange(-1, units)
        core, spared = np.ones(units + 1), sparse.csr_array((units + 1, units))
    # As complex numbers, both counts are summed in one product and keep the same entries.
    both = places.individuals[:, 0] + 1j * places.individuals[:, 1]
    sums = (places.shares @ sparse.csr_array((both, kind, everywhere), (len(both), len(unit)))).tocoo()
    unit, spared = unit[sums.col].astype(np.int32), spared[sums.col]
    owned = np.flatnonzero(unit >= 0)
    of_units = (sparse.csr_array((np.ones(len(owned)), (owned, unit[owned])), spared.shape) + spared).tocsc()
    return Pieces(
        sums.row.astype(np.int32),
        unit,
        np.column_stack([sums.data.real, sums.data.imag]),
        core[sums.col],
        spared.indptr.astype(np.int64),
        spared.indices.astype(np.int32),
        spared.data,
        of_units.indptr.astype(np.int64),
        of_units.indices.astype(np.int32),
        edges.density if edges else 1.0,
        edges.turnover if edges else 1.0,
    )


def _kinds(
    places: Places, unit_map: np.ndarray, units: int, edges: Edges
) -> tuple[np.ndarray, np.ndarray, np.ndarray, sparse.csr_array]:
    """Each place's kind: its unit, its links and roughly its core. Then each kind's unit, core and links."""
    unit, arguments = unit_map.ravel()[places.flat], (unit_map, units, edges.steps, edges.standing)
    keys, core, few = (unit + 1).astype(np.uint64), np.ones(len(unit)), places.flat[::SAMPLED].copy()
    if SAMPLED * len(_links(few, *arguments, keys.copy(), core.copy(), 0, len(few))[1]) > MOST_LINKS:
        raise TooManyLinks
    spans = threads.spans(len(unit), 1 << 12, 4)
    starts, links, shares = rows_from(_links, spans, places.flat, *arguments, keys, core)
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    weights = places.individuals[:, 1] / np.bincount(kind, places.individuals[:, 1])[kind]
    means = sparse.csr_array((weights, (kind, np.arange(len(kind)))))
    return (
        kind,
        unit[first],
        means @ core,
        means @ sparse.csr_array((shares, links, starts), (len(unit), units)),
    )


@cpu_kernel
def _links(
    flat: Any,
    unit_map: Any,
    units: int,
    steps: Any,
    standing: Any,
    keys: Any,
    core: Any,
    first: int,
    end: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of a sparse matrix of what each unit spares of each place. It also fills in `core`, and
    makes `keys` differ where the links do. Places are taken to be cleared independently."""
    (height, width), lengths = unit_map.shape, np.zeros(end - first, np.int64)
    links, shares = [np.int32(each) for each in range(0)], [math.nan for _ in range(0)]
    spared, near = np.ones(units), np.empty(len(steps), np.int32)
    for place in range(first, end):
        (row, column), count = divmod(flat[place], width), 0
        for step in range(len(steps)):
            y, x = row + steps[step, 0], column + steps[step, 1]
            if 0 <= y < height and 0 <= x < width and standing[y, x, 0] < 1:
                unit, without, chosen = unit_map[y, x], standing[y, x, 0], standing[y, x, 1]
                core[place] *= chosen if unit >= 0 else without
                if not core[place]:
                    break
                if unit >= 0 and without < chosen:
                    if spared[unit] == 1:
                        near[count], count = unit, count + 1
                    spared[unit] *= np.float64(without) / chosen
        keys[place] = mix(keys[place]) + uint64(math.ceil(GRADES * core[place]))
        for unit in near[:count]:
            if core[place]:
                keys[place] += mix(~uint64(unit))
                links.append(unit)
                shares.append(max(spared[unit], 1e-30))  # a sparse product would drop a 0
                lengths[place - first] += 1
            spared[unit] = 1
    return lengths, np.array(links), np.array(shares)
