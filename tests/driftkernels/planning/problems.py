"""Small problems of choosing land, on maps whose cells are both the places and the sites."""

import numpy as np
from scipy import ndimage, sparse

from driftkernels.coalescence.landscape import KernelMap, Normal
from driftkernels.expectation import homes
from driftkernels.expectation.gradient import Past
from driftkernels.multiscale.ladder import build
from driftkernels.planning.changes import Model, Sites
from driftkernels.planning.gains import Community, Gains
from driftkernels.planning.greedy import Market
from driftkernels.planning.land import Edges, Places, pieces_of
from driftkernels.planning.rounds import Problem
from driftkernels.planning.tree import tree_of

STEPS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])
EDGE_DENSITY, EDGE_TURNOVER, HORIZON, MIN_AGE = 0.5, 2.0, 20.0, 10.0


def island(seed, side, units_across):
    """Uneven individuals with some sea, the part that is safe from clearing, and squares for the rest."""
    rng = np.random.default_rng(seed)
    height = ndimage.gaussian_filter(rng.normal(size=(side, side)), side / 10)
    demes = np.where(height > np.quantile(height, 0.2), rng.integers(20, 80, height.shape), 0)
    y, x = np.indices(demes.shape) * units_across // side
    safe = (y * units_across + x == rng.integers(units_across**2)) & bool(rng.integers(4))
    unit_map = np.unique(np.where(safe, -1, y * units_across + x), return_inverse=True)[1] - safe.any()
    return demes, safe, unit_map.astype(np.int32)


def gains_on(demes, safe, unit_map, edges=False, smallest=0.0, speciation=1e-3, backend="cpu"):
    flat, landscape = np.flatnonzero(demes), KernelMap(demes, 1.0, Normal(0.6))
    both = np.stack([demes * safe, demes], axis=-1)
    places = Places(flat, both.reshape(-1, 2)[flat].astype(float), sparse.eye_array(len(flat), format="csr"))
    effect = Edges(STEPS, np.float32(both > 0), EDGE_DENSITY, EDGE_TURNOVER) if edges else None
    ladder = homes.on_top_of(homes.finest(landscape), build(landscape))
    past = Past(ladder.rungs, [(0.0, 0.0), (MIN_AGE, speciation)], backend)
    y, x = np.divmod(flat, demes.shape[1])
    nodes = homes.lowest_nodes(ladder, x, y)
    room = np.bincount(nodes, demes[y, x])
    tree = tree_of(ladder.rungs, past.speciation, homes.residents(past), room, room / (1 + HORIZON), 1.0)
    numbers = np.full(np.add(demes.shape, 2), -1, np.int32)
    numbers[y + 1, x + 1] = np.arange(len(flat))
    around = np.column_stack([numbers[y + 1 + down, x + 1 + across] for down, across in STEPS])
    sites = Sites(
        np.full(len(flat), HORIZON),
        nodes[:, None].copy(),
        np.ones((len(flat), 1)),
        around,
        np.full(len(flat), 0.5),
        smallest,
    )
    model = Model(pieces_of(places, unit_map, unit_map.max() + 1, effect), sites, tree)
    return Gains(model, [Community(past, 0, slice(0, len(tree.parent)))])


def problem_on(unit_map, cost, budget, given=False, allowed=True, clump=16.0):
    count, framed = len(cost), np.pad(unit_map + 1, 1)
    sides = np.hstack([np.reshape((each[:-1], each[1:]), (2, -1)) for each in (framed, framed.T)])
    sides = sides[:, sides[0] != sides[1]]
    borders = sparse.csr_array((np.ones(sides.shape[1]), tuple(sides)), (count + 1,) * 2)
    borders = (borders + borders.T)[1:]
    inner = borders[:, 1:]
    market = Market(
        cost, borders.sum(axis=1), inner.indptr.astype(np.int64), inner.indices.astype(np.int32), inner.data
    )
    centres = np.array(ndimage.center_of_mass(np.ones(unit_map.shape), unit_map + 1, range(1, count + 1)))
    y, x = ((centres + 0.5) / np.sqrt(unit_map.size / count)).astype(np.int64).T.copy()
    given = np.broadcast_to(given, count).copy()
    return Problem(market, x, y, given, allowed & ~given, float(budget), clump)


def every_set(count):
    return (np.arange(1 << count)[:, None] >> np.arange(count) & 1).astype(bool)
