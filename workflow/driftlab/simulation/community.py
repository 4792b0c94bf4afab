"""Communities: the count of each species in each sampled cell, and the file that holds them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from driftkernels.backend import Backend
from driftkernels.coalescence.pool import Known
from driftkernels.coalescence.runs import Runs
from driftkernels.multiscale.counts import Counts, from_records
from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts

RUNS = ("replicate", "speciation")  # the dimensions of what each run has one of
MOST_AT_ONCE = 1 << 24  # records
MEANINGS = {
    "x": "column of the cell",
    "y": "row of the cell, as stored",
    "species": "the species' first sampled individual",
    "count": "sampled individuals of the species in the cell",
}
POOLED = {
    "pooled_first": "the first of the pool's individuals that are known to be of the species",
    "pooled_end": "the one after their last",
    "pooled_species": "the species' label",
}


class Community(NamedTuple):
    """One run's records, one for each species in each cell, ordered by y, x and species.

    Args:
        x: The column of each record's cell.
        y: Its row, as stored.
        species: A label that holds within the run.
        individuals: Those of the species in the cell.

    Example:
        >>> Community(x=[0, 1, 1], y=[0, 0, 0], species=[0, 0, 3], individuals=[2, 1, 4]).abundances()
        array([3, 4])
    """

    x: np.ndarray
    y: np.ndarray
    species: np.ndarray
    individuals: np.ndarray

    def abundances(self) -> np.ndarray:
        """Individuals of each species, in the order of the species' labels."""
        species = np.unique(self.species, return_inverse=True)[1]
        return np.bincount(species, self.individuals).astype(np.int64)


def to_dataset(
    records: Community,
    lengths: np.ndarray,
    speciation: Sequence[float],
    dims: tuple[str, ...] = RUNS,
) -> xr.Dataset:
    """All runs end to end, as a contiguous ragged array. `lengths` is by replicate and speciation."""
    columns = zip(MEANINGS.items(), records, strict=True)
    dataset = xr.Dataset(
        {name: ("record", values, {"long_name": meaning}) for (name, meaning), values in columns},
        coords={"replicate": np.arange(len(lengths)), "speciation": list(speciation)},
    )
    meaning = {"long_name": "records of each run, which follow each other", "counts_along": "record"}
    return dataset.assign(records=(dims, lengths, meaning))


def with_pool(dataset: xr.Dataset, known: Known) -> xr.Dataset:
    """With which of the pool's species each run has, so that a forecast can tell when one comes back."""
    shape = dataset["records"].shape
    lengths = np.bincount(known.run, minlength=dataset["records"].size).reshape(shape)
    meaning = {"long_name": "species of each run, which follow each other", "counts_along": "pooled"}
    columns = zip(POOLED.items(), known[1:], strict=True)
    pooled = {name: ("pooled", values, {"long_name": words}) for (name, words), values in columns}
    return dataset.assign(pooled).assign(pooled_count=(RUNS, lengths, meaning))


def known_of_pool(path: artefacts.Stored) -> Known:
    with artefacts.open_lazily(path, "community") as dataset:
        lengths = dataset["pooled_count"].values.ravel()
        columns = (np.array(dataset[name].values, np.int64) for name in POOLED)
        return Known(np.repeat(np.arange(len(lengths)), lengths), *columns)


def located(dataset: xr.Dataset, grid: Grid | None) -> xr.Dataset:
    """With the map's georeferencing, as `spatial_ref`, and the map coordinates of its columns and rows."""
    if grid is None or grid.transform is None:
        return dataset
    place = grid.attach(xr.Dataset())
    place = place.rename({old: new for old, new in (("x", "map_x"), ("y", "map_y")) if old in place})
    return dataset.assign_coords(place.coords)


def counts_in(
    dataset: xr.Dataset,
    cells: np.ndarray,
    runs: Runs,
    backend: Backend,
    wanted: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Counts:
    """Some runs of an open community file, in a back end's memory. `cells` are those of its sample.

    `wanted` may choose among the species, by their labels.
    """
    lengths = dataset["records"].values.ravel()
    records = slice(int(lengths[: runs.first].sum()), int(lengths[: runs.span.stop].sum()))
    columns = tuple(dataset.variables[name][records].values for name in MEANINGS)
    lengths = lengths[runs.span]
    if wanted:
        kept = np.flatnonzero(wanted(Community(*columns).species))
        columns = tuple(column[kept] for column in columns)
        lengths = np.diff(np.searchsorted(kept, np.cumsum(lengths)), prepend=0)
    return from_records(backend, cells, columns, lengths)


def communities(path: artefacts.Stored) -> Iterator[tuple[int, float, Community]]:
    """Read the runs of a community file, one at a time.

    Args:
        path: A community.nc, or its node in a tree.

    Returns:
        An iterator over each run's replicate, speciation probability and `Community`.

    Example:
        >>> for replicate, speciation, community in communities(tree["community"]):
        ...     print(replicate, speciation, community.abundances().sum())
        0 0.1 100
    """
    with artefacts.open_lazily(path, "community") as dataset:
        start, speciation = 0, dataset["speciation"].values.tolist()
        # A small file is read at once, which is far quicker where runs are many.
        columns = [dataset.variables[name] for name in MEANINGS]
        arrays = [each.values if each.size <= MOST_AT_ONCE else each for each in columns]
        for (replicate, column), length in np.ndenumerate(dataset["records"].values):
            run = slice(start, start := start + int(length))
            yield (
                replicate,
                speciation[column],
                Community(*(np.array(each[run], np.int64) for each in arrays)),
            )
