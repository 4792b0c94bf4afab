"""An experiment's pool of species."""

import numpy as np

from driftkernels.coalescence.pool import Pool
from driftlab.census.counts import abundances
from driftlab.runtime.errors import InputError
from driftlab.study.origins import SpeciesPool

MOST_INDIVIDUALS = 2**62


def pool_of(settings: SpeciesPool) -> Pool:
    if not settings.file:
        assert settings.individuals and settings.speciation
        return Pool(settings.individuals, settings.speciation)
    counts = abundances(settings)  # by name, so that the order of the rows changes nothing
    if not 0 < (total := sum(counts.tolist())) <= MOST_INDIVIDUALS:
        raise InputError(f"{settings.file} has {total:,} individuals; a pool holds from 1 to 2^62")
    return Pool(total, counts=counts[counts > 0].to_numpy(np.int64))
