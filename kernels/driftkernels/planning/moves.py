"""The sets of units that are tried together.

A *move* flips one unit, or some neighbours that may be worth more together: a lone unit can be all edge, or
too small a patch.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from driftkernels.multiscale.graph import places
from driftkernels.planning.changes import Model

MOST_IN_A_PATCH = 256  # units; a larger patch has room for whole clumps


class Moves(NamedTuple):
    """Each is a range of `units`. The first ones are the single units, by their numbers."""

    units: np.ndarray
    firsts: np.ndarray
    ends: np.ndarray


def clumps(x: np.ndarray, y: np.ndarray, allowed: np.ndarray, largest: float) -> Moves:
    """From a lattice with about one unit at each point: clumps of 2, 4, 8... up to `largest`."""
    along_curve = places(x, y, 0, 0)
    units = np.lexsort((along_curve, ~allowed)).astype(np.int32)
    firsts = [np.argsort(units)]
    ends, keys = [firsts[0] + 1], along_curve[units[: allowed.sum()]]
    before = np.arange(len(keys) + 1)
    for bits in range(1, int(np.log2(max(largest, 1))) + 1):
        block = keys >> np.uint64(bits)
        cuts = np.concatenate([[0], 1 + np.flatnonzero(block[1:] != block[:-1]), [len(keys)]])
        joined = np.diff(np.searchsorted(before, cuts)) > 1
        firsts.append(cuts[:-1][joined])
        ends.append(cuts[1:][joined])
        before = cuts
    return Moves(units, np.concatenate(firsts), np.concatenate(ends))


def with_patches(moves: Moves, model: Model, living: np.ndarray) -> Moves:
    """With a move for each small patch of the `living` sites, whose parts may not last by themselves."""
    around, pieces = model.sites.around, model.pieces
    one, side = np.nonzero(living[:, None] & (around >= 0) & living[around])
    links = sparse.csr_array((np.ones(len(one), bool), (one, around[one, side])), (len(living),) * 2)
    patch = sparse.csgraph.connected_components(links, directed=False)[1]
    owned = living[pieces.site] & (pieces.unit >= 0)
    pairs = patch[pieces.site[owned]], pieces.unit[owned]
    units = sparse.csr_array((np.ones(owned.sum(), bool), pairs), (len(living), len(moves.units)))
    sizes = np.diff(units.indptr)
    units = units[(sizes > 1) & (sizes <= MOST_IN_A_PATCH)]
    cuts = len(moves.units) + units.indptr.astype(np.int64)
    return Moves(*map(np.append, moves, (units.indices.astype(np.int32), cuts[:-1], cuts[1:])))
