"""The file of events, written and read in pieces."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import netCDF4
import numpy as np
import xarray as xr

from driftkernels.genealogy.events import EVENT, MERGE, MOVE, SPECIATION
from driftlab.runtime import artefacts, conventions
from driftlab.runtime.files import InMemory, PathLike, atomic
from driftlab.scenario import stored
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import community

KIND = "events"
KINDS = {MOVE: "move", MERGE: "merge", SPECIATION: "speciation"}
# What a log holds, by its `holds` attribute. A genealogy is made from an ancestry.
HOLDS = {"all": [MOVE, MERGE, SPECIATION], "ancestry": [MERGE, SPECIATION], "speciations": [SPECIATION]}
MEANINGS = {
    "time": "generations before the present",
    "kind": "kind of event",
    "lineage": "the lineage's first sampled individual",
    "heir": "the lineage that it merges into; otherwise itself",
    "individuals": "sampled descendants of the lineage",
    "x": "column of the lineage's cell",
    "y": "row of the lineage's cell, as stored",
    "slot": "slot in that cell",
    "to_x": "column after the event",
    "to_y": "row after the event",
    "to_slot": "slot after the event",
}
CHUNK, BLOCK = 1 << 15, 1 << 20  # events that are compressed together, and read together

Piece = dict[str, np.ndarray]


class Run(NamedTuple):
    replicate: int
    speciation: float
    pieces: Iterator[Piece]  # in the order of time; they can be read once, before the next run

    def without_moves(self) -> Piece:
        """The merges and speciations, which are no more than the individuals. It needs the column `kind`."""
        parts = [{name: piece[name][piece["kind"] != MOVE] for name in piece} for piece in self.pieces]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def write(
    setup: Setup, holds: str, pieces: Iterable[np.ndarray], path: PathLike, attributes: Mapping[str, Any]
) -> None:
    """Store those of a tracer's events that the log `holds`."""
    counts = np.zeros(setup.runs, np.int64)
    meaning = {"long_name": "events of each run, which follow each other", "counts_along": "event"}
    header = stored.sample_variables(setup.sample).assign(
        events=(("replicate", "speciation"), counts.reshape(setup.replicates, -1), meaning),
        start=(
            (),
            float(setup.periods[0].start),
            {"long_name": "time of the sample", "units": "generations"},
        ),
    )
    header = header.assign_coords(replicate=np.arange(setup.replicates), speciation=setup.speciation)
    header, attributes = community.located(header, setup.grid), {**attributes, "holds": holds}

    def counted() -> Iterator[np.ndarray]:
        for piece in pieces:
            events = piece[piece["kind"] == SPECIATION] if holds == "speciations" else piece
            np.add.at(counts, events["run"], 1)
            yield events

    if isinstance(path, InMemory):
        events = np.concatenate(list(counted()))
        for name, (dtype, described) in _columns(holds).items():
            header[name] = "event", events[name].astype(dtype), described
        header["events"].values = counts.reshape(setup.replicates, -1)
        return artefacts.write(header, path, attributes)
    with atomic(path) as temporary:
        conventions.described(header, attributes).to_netcdf(temporary, engine="netcdf4")
        with netCDF4.Dataset(temporary, "a") as file:
            columns, written = _created(file, holds, setup.sample.size * setup.runs), 0
            for events in counted():
                for name, column in columns.items():
                    column[written : written + len(events)] = events[name]
                written += len(events)
            file["events"][:] = counts.reshape(setup.replicates, -1)


def _columns(holds: str) -> dict[str, tuple[np.dtype, dict[str, Any]]]:
    """The type and attributes of each column."""
    flags = {"flag_values": np.array([*KINDS], np.int8), "flag_meanings": " ".join(KINDS.values())}
    further: dict[str, dict[str, Any]] = {"time": {"units": "generations"}, "kind": flags}
    return {
        name: (
            np.dtype(np.int8) if name == "kind" else EVENT[name],
            {"long_name": meaning, **further.get(name, {})},
        )
        for name, meaning in MEANINGS.items()
        if holds == "all" or not name.startswith("to_")
    }


def _created(file: netCDF4.Dataset, holds: str, individuals: int) -> dict[str, Any]:
    file.createDimension("event", None)
    storage: dict[str, Any] = {"zlib": True, "complevel": 1, "chunksizes": (CHUNK,)}
    if holds == "ancestry":  # compressing it takes longer than tracing on a GPU, and its trees are far larger
        storage = {"chunksizes": (min(CHUNK, individuals),)}
    columns: dict[str, Any] = {}
    for name, (dtype, described) in _columns(holds).items():
        columns[name] = file.createVariable(name, dtype, ("event",), fill_value=False, **storage)
        columns[name].setncatts(described)
        columns[name].set_var_chunk_cache(size=32 * CHUNK)
    return columns


def header(path: artefacts.Stored) -> xr.Dataset:
    """All of a log but its events."""
    with artefacts.open_lazily(path, KIND) as dataset:
        return dataset.drop_dims("event").load()


def runs(path: artefacts.Stored, columns: Sequence[str]) -> Iterator[Run]:
    """Read the runs of an event log, one at a time.

    Args:
        path: An events.nc or ancestry.nc, or its node in a tree.
        columns: The variables of the events to read.

    Returns:
        An iterator over runs, each with its `replicate`, its `speciation`, and `pieces`: dicts of arrays in
        the order of time, which can be read once, before the next run.

    Example:
        >>> run = next(runs(traced["ancestry"], ["kind"]))
        >>> sum(len(piece["kind"]) for piece in run.pieces)  # each lineage merges or speciates
        100
    """
    with artefacts.open_lazily(path, KIND) as dataset:
        speciation = dataset["speciation"].values.tolist()
        for run, pieces in itertools.groupby(_pieces(dataset, columns), key=lambda numbered: numbered[0]):
            replicate, column = divmod(run, len(speciation))
            yield Run(replicate, speciation[column], (piece for _, piece in pieces))


def _pieces(dataset: xr.Dataset, columns: Sequence[str]) -> Iterator[tuple[int, Piece]]:
    start = block_start = block_end = 0
    for run, end in enumerate(np.cumsum(dataset["events"].values).tolist()):
        while start < end:
            if start == block_end:
                block_start, block_end = start, start + BLOCK
                block = {name: dataset.variables[name][block_start:block_end].values for name in columns}
            span = slice(start - block_start, (start := min(end, block_end)) - block_start)
            yield run, {name: values[span] for name, values in block.items()}
