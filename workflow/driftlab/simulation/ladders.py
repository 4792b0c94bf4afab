"""The step that builds a scenario's ladder for the multiscale engine, and ladder.nc, which holds it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.multiscale import VERSION
from driftkernels.multiscale.engine import MARGIN
from driftkernels.multiscale.graph import Graph, places
from driftkernels.multiscale.ladder import GraphRung, Ladder, PlaneRung, build
from driftkernels.multiscale.plane import Walk
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.scenario import guilds, scenario_file
from driftlab.scenario.scenario_file import Period

APPROXIMATION = (
    "The multiscale engine is approximate. Where it has been measured, mean richness, Shannon's index and "
    "a forecast's extinctions are within 2% of the exact engine's if 4πσ²K is 100 or more, and within 4% "
    "otherwise."
)
IN_A_GROUP = "guild_"
MOST_PIXELS = 600  # along a side of the ladder's view of its map
# Each is stored for all rungs end to end, along a dimension whose plural counts them by rung.
RAGGED = {
    "mass": ("node", "a lineage's share of time in the node, up to a factor"),
    "births": ("node", "mass times turnover"),
    "contact": ("node", "two lineages in the node merge at the rate 1 / (contact x mass)"),
    "place": ("node", "on the Z-order curve"),
    "degree": ("node", "edges from the node"),
    "target": ("edge", "the node that the edge leads to"),
    "conductance": ("edge", "a lineage takes the edge at the rate conductance / mass"),
    "parent": ("link", "the rung's node for each node of the rung below, or for each of `first_place`"),
    "rate": ("move", "of steps along x, along y, and of each kind of long jump"),
    "sigma_x": ("move", "of a long jump, in nodes"),
    "sigma_y": ("move", "of a long jump, in nodes"),
}


def build_ladder(scenario: PathLike, path: PathLike) -> None:
    """With `types`, each further guild has its ladder in a group of the file."""
    oldest = [each.periods[-1] for each in guilds.split(scenario_file.read(scenario))]
    ladders = [build(each.landscape) for each in oldest]
    attributes = artefacts.derived("ladder", [scenario]) | {
        "approximation": APPROXIMATION,
        "ladder_version": VERSION,
    }
    if artefacts.keep(ladders, lambda: _to_dataset(ladders[0], oldest[0]), path, attributes):
        return
    first, *others = map(_to_dataset, ladders, oldest)
    # A group may not differ from its file in the length of a dimension.
    groups = {
        f"guild{at}": each.rename_dims({dim: f"{IN_A_GROUP}{dim}" for dim in each.dims})
        for at, each in enumerate(others, 1)
    }
    # Conductances hardly shrink, and compressing them would take longer than finding them.
    artefacts.write(first, path, attributes, compress=False, groups=groups)


def _to_dataset(ladder: Ladder, oldest: Period) -> xr.Dataset:
    scales = np.array([rung.scale for rung in ladder.rungs])
    columns = [_columns(rung) for rung in ladder.rungs]
    dataset = xr.Dataset(
        {
            "scale": ("rung", scales, {"long_name": "generations for which a node holds a lineage"}),
            "entered": ("rung", MARGIN * scales, {"long_name": "generations into the oldest epoch"}),
        }
    )
    for name in columns[0]:
        (dimension, meaning), parts = RAGGED[name], [each[name] for each in columns]
        dataset[name] = dimension, np.concatenate(parts), {"long_name": meaning}
        counts = {"long_name": f"each rung's length along `{dimension}`", "counts_along": dimension}
        dataset[f"{dimension}s"] = "rung", list(map(len, parts)), counts
    if isinstance(oldest.landscape, KernelMap | MatrixMap):
        return dataset.assign(
            first_place=("lowest", ladder.places, {"long_name": "where each of the lowest nodes starts"}),
            view=(
                ("row", "column"),
                _view(ladder, oldest.landscape.demes),
                {"long_name": "a picture of those"},
            ),
            bits=("axis", list(ladder.bits), {"long_name": "log2 of their width and height in cells"}),
            drift=(
                (),
                ladder.drift,
                {"long_name": "share of lineages that dispersal shifts in a generation"},
            ),
        )
    planes = [rung for rung in ladder.rungs if isinstance(rung, PlaneRung)]
    return dataset.assign(
        bits=(("rung", "axis"), [rung.walk.bits for rung in planes], {"long_name": "log2 of a node's sides"}),
        merging_time=("rung", [rung.merging_time for rung in planes], {"long_name": "of a pair in a node"}),
    )


def _columns(rung: GraphRung | PlaneRung) -> dict[str, np.ndarray]:
    if isinstance(rung, PlaneRung):
        return {"rate": rung.walk.rates, "sigma_x": rung.walk.sigmas[:, 0], "sigma_y": rung.walk.sigmas[:, 1]}
    graph = rung.graph
    edges = {"degree": np.diff(graph.starts), "target": graph.targets, "conductance": graph.conductance}
    nodes = {name: getattr(graph, name) for name in ("mass", "births", "contact", "place")}
    return edges | nodes | {"parent": rung.parents}


def _view(ladder: Ladder, demes: np.ndarray) -> np.ndarray:
    """The lowest node of evenly spaced cells, and -1 where there is no habitat."""
    step = math.ceil(max(demes.shape) / MOST_PIXELS)
    view = np.full(demes[::step, ::step].shape, -1, np.int32)
    y, x = np.nonzero(demes[::step, ::step])
    view[y, x] = np.searchsorted(ladder.places, places(x * step, y * step, *ladder.bits))
    return view


def read(path: PathLike) -> list[Ladder]:
    """One for each guild."""
    if kept := artefacts.kept(path):
        return kept
    dataset = artefacts.read(path, "ladder")
    if dataset.attrs["ladder_version"] != VERSION:
        raise InputError(f"{path} is from another version of driftlab; delete it and run again")
    others = [
        each.rename_dims({dim: str(dim).removeprefix(IN_A_GROUP) for dim in each.dims})
        for each in artefacts.groups_in(path, dataset).values()
    ]
    return [_from_dataset(each) for each in (dataset, *others)]


def _from_dataset(dataset: xr.Dataset) -> Ladder:
    if "first_place" not in dataset:
        return Ladder([_plane_rung(rung) for rung in _by_rung(dataset)])
    rungs = [_graph_rung(rung) for rung in _by_rung(dataset)]
    x_bits, y_bits = dataset["bits"].values.tolist()
    return Ladder(rungs, dataset["first_place"].values, (x_bits, y_bits), float(dataset["drift"]))


def _by_rung(dataset: xr.Dataset) -> Iterator[xr.Dataset]:
    ends = {
        name: np.cumsum(dataset[f"{name}s"].values) for name, _ in RAGGED.values() if name in dataset.dims
    }
    for at in range(dataset.sizes["rung"]):
        parts: dict[str, Any] = {name: slice(end[at - 1] if at else 0, end[at]) for name, end in ends.items()}
        yield dataset.isel(parts | {"rung": at})


def _plane_rung(rung: xr.Dataset) -> PlaneRung:
    sigmas = np.column_stack([rung["sigma_x"].values, rung["sigma_y"].values])
    walk = Walk(tuple(rung["bits"].values.tolist()), rung["rate"].values, sigmas)
    return PlaneRung(float(rung["scale"]), walk, float(rung["merging_time"]))


def _graph_rung(rung: xr.Dataset) -> GraphRung:
    columns = (rung[name].values for name in ("target", "conductance", "mass", "births", "contact", "place"))
    graph = Graph(np.concatenate([[0], np.cumsum(rung["degree"].values)]), *columns)
    return GraphRung(float(rung["scale"]), graph, rung["parent"].values)
