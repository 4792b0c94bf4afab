"""An experiment's pool of species."""

import numpy as np

from driftkernels.coalescence.pool import Pool
from driftlab.runtime.errors import InputError, log
from driftlab.study.origins import SpeciesPool

MOST_INDIVIDUALS = 2**62


def pool_of(settings: SpeciesPool) -> Pool:
    if not settings.file:
        assert settings.individuals and settings.speciation
        return Pool(settings.individuals, settings.speciation)
    from driftlab.maps.tables import read_table

    table = read_table(settings.file, {"species": str, "count": int})
    for wrong, problem in [
        (table["count"] < 0, "has a negative `count`; give its individuals"),
        (table["species"].duplicated(), "is listed twice; give each species one row"),
    ]:
        if wrong.any():
            line = wrong.idxmax()
            raise InputError(f"{settings.file}, line {line}: {table['species'][line]!r:.60} {problem}")
    # By name, so that the order of the rows changes nothing.
    counts = table[table["count"] > 0].sort_values("species")["count"].to_numpy(np.int64)
    total = sum(counts.tolist())
    if not 0 < total <= MOST_INDIVIDUALS:
        raise InputError(f"{settings.file} has {total:,} individuals; a pool holds from 1 to 2^62")
    log.info("%s: a pool of %d species and %d individuals", settings.file, len(counts), total)
    return Pool(total, counts=counts)
