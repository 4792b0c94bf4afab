"""The starting community's species by place, added up on the back end."""

from collections.abc import Iterator

import numpy as np

from driftkernels.coalescence.runs import batches
from driftkernels.multiscale.counts import by_place
from driftlab.forecast.descent import BYTES_PER_RECORD
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.simulation.community import counts_in
from driftlab.simulation.running import Runner

BYTES_PER_CELL = 32


def by_places(
    community: PathLike, runner: Runner, cells: np.ndarray, places: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each batch of runs: the run, species, place and individuals of each such combination.

    `places` has a number for each of the sample's `cells`.
    """
    start = runner.setup
    with artefacts.open_lazily(community, "community") as dataset:
        records = int(dataset["records"].max())
        backend, at_once = runner.room_for(records, records * BYTES_PER_RECORD + len(cells) * BYTES_PER_CELL)
        for runs in batches(range(start.replicates), len(start.speciation), at_once):
            run, *others = by_place(backend, counts_in(dataset, cells, runs, backend), places)
            yield runs.first + run, *others
