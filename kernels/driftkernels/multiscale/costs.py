"""How many records the steps forward will have, and how much memory those take."""

import math

from driftkernels.multiscale.schedule import Stage

# Three sets of counts with room to spare, as a step to a time between two others keeps the earlier one.
BYTES_PER_RECORD, BYTES_PER_CELL = 70, 500


def expected_records(stage: Stage, speciation: float) -> float:
    """The species in each large cell, summed. A cell's θ is as on the plane, at most the whole map's."""
    deme, leaving = float(stage.demes.mean()), max(stage.leaving, 1e-30)
    plane = math.pi * leaving * deme / math.log(math.e + 16 * leaving / speciation)
    theta = deme * speciation + 1 / (1 / plane + 1 / (stage.demes.sum() * speciation))
    founders = deme * (leaving + speciation) * math.log1p(1 / (leaving + speciation))
    return len(stage.demes) * min(deme, 1 + theta * math.log1p(founders / theta))


def bytes_to_step(records: float, cells: int) -> float:
    """Of one run."""
    return records * BYTES_PER_RECORD + cells * BYTES_PER_CELL
