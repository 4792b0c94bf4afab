"""A table of sites by species, as R's vegan reads it. A site is a sampled cell."""

from collections.abc import Iterator

import numpy as np

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, atomic, require_room, run_file
from driftlab.simulation.community import Community, communities

MOST_ENTRIES = 2**31 - 1  # in one run's table; R's matrices hold no more for most purposes


def write(source: PathLike, target: PathLike) -> None:
    shapes = [(len(_site_starts(run)), len(np.unique(run.species))) for *_, run in communities(source)]
    sites, species = max(shapes, key=lambda shape: shape[1])
    remedy = "lower `sample.fraction`, or export `locations`, which leaves out the zeros"
    if sites * species > MOST_ENTRIES:
        raise InputError(
            f"exports: a table of {sites:,} sites by {species:,} species would take about "
            f"{2e-9 * sites * species:,.1f} GB, past the limit of {MOST_ENTRIES:,} entries; {remedy}"
        )
    total = 2 * sum(sites * species for sites, species in shapes)
    require_room(total, source, "the tables of sites by species", remedy)
    for replicate, speciation, run in communities(source):
        with atomic(run_file(target, replicate, speciation, "csv")) as temporary, temporary.open("w") as file:
            file.writelines(_lines(run))


def _site_starts(run: Community) -> np.ndarray:
    return np.flatnonzero(np.append(True, (np.diff(run.x) != 0) | (np.diff(run.y) != 0)))


def _lines(run: Community) -> Iterator[str]:
    """Nearly all entries are zeros, so they are written in stretches."""
    labels, columns = np.unique(run.species, return_inverse=True)
    yield ",".join(["site", *(f"sp{label}" for label in labels.tolist())]) + "\n"
    starts = _site_starts(run).tolist()
    for start, end in zip(starts, [*starts[1:], len(columns)], strict=True):
        line, written = [f"x{run.x[start]}_y{run.y[start]}"], 0
        for column, count in zip(
            columns[start:end].tolist(), run.individuals[start:end].tolist(), strict=True
        ):
            line.append(f"{',0' * (column - written)},{count}")
            written = column + 1
        yield "".join(line) + ",0" * (len(labels) - written) + "\n"
