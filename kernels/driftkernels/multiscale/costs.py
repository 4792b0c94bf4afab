"""How many records the steps forward will have, and how many runs a back end takes at once."""

import math

from driftkernels.arrays import free_on_device
from driftkernels.backend import Backend
from driftkernels.multiscale.schedule import Stage

RECORDS_AT_ONCE = {"cpu": 1 << 22, "cuda": 1 << 27}  # more were no faster
# Three sets of counts with room to spare, as a step to a time between two others keeps the earlier one.
BYTES_PER_RECORD, BYTES_PER_CELL = 70, 500
USABLE = 0.8  # of a GPU's free memory. The rest is for the workers' lists.


def expected_records(stage: Stage, speciation: float) -> float:
    """The species in each large cell, summed. A cell's θ is as on the plane, at most the whole map's."""
    deme, leaving = float(stage.demes.mean()), max(stage.leaving, 1e-30)
    plane = math.pi * leaving * deme / math.log(math.e + 16 * leaving / speciation)
    theta = deme * speciation + 1 / (1 / plane + 1 / (stage.demes.sum() * speciation))
    founders = deme * (leaving + speciation) * math.log1p(1 / (leaving + speciation))
    return len(stage.demes) * min(deme, 1 + theta * math.log1p(founders / theta))


def bytes_for(records: float, cells: int) -> float:
    """Of one run."""
    return records * BYTES_PER_RECORD + cells * BYTES_PER_CELL


def runs_at_once(backend: Backend, records: float, cells: int, memory: int | None = None) -> int:
    """For runs of so many records and cells each, within `memory` bytes if one run allows that.

    It is a power of two, so that it seldom hangs on what else a GPU holds.
    """
    most = RECORDS_AT_ONCE[backend] / max(records, 1)
    if memory:
        most = min(most, memory / bytes_for(records, cells))
    if backend == "cuda":
        most = min(most, USABLE * free_on_device() / bytes_for(records, cells))
    return 1 << max(0, int(most).bit_length() - 1)
