"""One square of forest should have one richness, however it is cut into cells."""

import math
from collections.abc import Sequence
from typing import Any

from driftlab.validation.comparisons import Comparison, within
from driftlab.validation.trial import Trial

SIDE, PER_HECTARE = 2700, 500  # metres, and trees
SIZES = (30, 90, 300, 900)
NORMAL = {"kind": "normal", "sigma": 40, "units": "m"}
CLARK = {"kind": "clark2dt", "shape": 2 * 40**2, "tail": 2, "units": "m"}  # with the same mean square
TOLERANCE = 0.05
CPU_SHARE = 50  # a run in the smallest cells takes a core most of a minute, so it makes this many times fewer


def same_richness(trial: Trial, dispersal: dict[str, Any], sizes: Sequence[int] = SIZES) -> list[Comparison]:
    """Each size against the first. Only what lies beyond the tolerance counts towards z."""
    runs = max(trial.replicates // (CPU_SHARE if trial.backend == "cpu" else 1), 1)
    means = []
    for size in sizes:
        area = {"kind": "rectangle", "width": SIDE // size, "height": SIDE // size}
        square = {"kind": "infinite", "cell_size": size, "per_hectare": PER_HECTARE, "area": area}
        summary = trial.simulate(
            scenario={**square, "dispersal": dispersal}, replicates=runs, community=False
        )
        means.append(float(summary["richness"].mean()))
    found = []
    for size, mean in zip(sizes[1:], means[1:], strict=True):
        # Richness varies less than a Poisson count does, and a few runs could not say by how much.
        error = math.sqrt((means[0] + mean) / runs)
        z = (mean - means[0]) / error
        found.append(
            within(Comparison("cell size", "richness", means[0], mean, error, z, runs, size), TOLERANCE)
        )
    return found
