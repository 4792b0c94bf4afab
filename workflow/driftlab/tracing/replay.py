"""What a stored log says, with no simulation."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.genealogy.events import MERGE, SPECIATION
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario.stored import sample_from
from driftlab.simulation import community
from driftlab.simulation.community import RUNS
from driftlab.tracing import event_log
from driftlab.tracing.individuals import heirs_of, individuals_of, species_of

KIND = "replay"
TIMES = 10 ** (np.arange(-24, 200) / 8)  # generations; a replay's end just after its last event
# The variables of a species, their columns in the log, and their meanings.
OF_SPECIES = {
    "label": ("lineage", {"long_name": community.MEANINGS["species"]}),
    "age": ("time", {"long_name": "time of the species' origin", "units": "generations"}),
    "individuals": ("individuals", {"long_name": "sampled individuals of the species"}),
    "x": ("x", {"long_name": "column of the cell where it arose"}),
    "y": ("y", {"long_name": "row of that cell, as stored"}),
}


def replay(path: PathLike) -> xr.Dataset:
    """Counts of events, the origin of each species and, if the log has merges, lineages through time."""
    header, columns = event_log.header(path), [column for column, _ in OF_SPECIES.values()]
    kinds, shape = event_log.HOLDS[header.attrs["holds"]], header["events"].shape
    # By run and kind: the events from the time before each of TIMES up to it.
    counts, species = np.zeros((math.prod(shape), len(event_log.KINDS), len(TIMES)), np.int64), []
    for tally, run in zip(counts, event_log.runs(path, ["kind", *columns]), strict=True):
        for piece in run.pieces:
            np.add.at(tally, (piece["kind"], np.searchsorted(TIMES, piece["time"], side="right")), 1)
            species.append([piece[column][piece["kind"] == SPECIATION] for column in columns])
    times = TIMES[: np.flatnonzero(counts.any(axis=(0, 1)))[-1] + 1]
    so_far = counts[..., : len(times)].cumsum(axis=-1).reshape(*shape, -1, len(times))
    ragged = {"long_name": "species of each run, which follow each other", "counts_along": "species"}
    dataset = xr.Dataset(
        {
            "events": ((*RUNS, "kind"), so_far[:, :, kinds, -1], {"long_name": "events in the log"}),
            "richness": (RUNS, so_far[:, :, SPECIATION, -1], ragged),
            "younger": (
                (*RUNS, "time"),
                so_far[:, :, SPECIATION],
                {"long_name": "species younger than this"},
            ),
        },
        coords={
            **{name: header[name].values for name in RUNS},
            "kind": [event_log.KINDS[kind] for kind in kinds],
            "time": ("time", times, {"long_name": "generations before the present", "units": "generations"}),
        },
    )
    if MERGE in kinds:
        alive = sample_from(header).size - so_far[:, :, MERGE] - so_far[:, :, SPECIATION]
        dataset["lineages"] = (*RUNS, "time"), alive, {"long_name": "lineages that reach this far back"}
    for (name, (_, meaning)), parts in zip(OF_SPECIES.items(), zip(*species, strict=True), strict=True):
        dataset[name] = "species", np.concatenate(parts), meaning
    return dataset


def species_ages(replayed: xr.Dataset) -> pd.DataFrame:
    richness = replayed["richness"].to_series()
    runs = richness.index.repeat(richness.to_numpy()).to_frame(index=False)
    return runs.assign(**{name: replayed[name].values for name in OF_SPECIES}).rename(
        columns={"label": "species"}
    )


def write_replay(log: PathLike, netcdf: PathLike, csv: PathLike) -> None:
    dataset = replay(log)
    artefacts.write(dataset, netcdf, artefacts.derived(KIND, [log]))
    artefacts.write_csv(species_ages(dataset), csv)


def write_community(log: PathLike, path: PathLike) -> None:
    """The community file that a log with merges gives."""
    header = event_log.header(log)
    x, y, within = individuals_of(sample_from(header))
    first_in_cell, found = np.arange(len(x)) - within, []
    for run in event_log.runs(log, ["kind", "lineage", "heir"]):
        keys = first_in_cell * len(x) + species_of(heirs_of(run.without_moves()))
        keys, counts = np.unique(keys, return_counts=True)
        first, species = np.divmod(keys, len(x))
        found.append((x[first].astype(np.int32), y[first].astype(np.int32), species, counts))
    records = community.Community(*map(np.concatenate, zip(*found, strict=True)))
    lengths = np.reshape([len(counts) for *_, counts in found], header["events"].shape)
    dataset = community.to_dataset(records, lengths, header["speciation"].values.tolist())
    artefacts.write(dataset.assign_coords(header.coords), path, artefacts.derived("community", [log]))
