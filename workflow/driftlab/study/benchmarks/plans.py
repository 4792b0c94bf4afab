"""The `benchmarks.plans` section of a study."""

from typing import Annotated, Literal

from pydantic import Field

from driftlab.study.base import Count, InputFile
from driftlab.study.benchmarks.base import Suite
from driftlab.study.benchmarks.engine import Several

PlanName = Literal["island", "guadeloupe_25ha", "guadeloupe_2.5ha", "new_guinea_25km2", "new_guinea_2.5km2"]


class PlansSuite(Suite):
    """Wall times of choosing 30% of a forest to protect, in squares of the area in the case's name.

    Each is the whole step, with compiled kernels: reading the map, choosing, and ranking every unit. The
    forest has edge effects and a clearing that is learnt from its past. Guadeloupe has cells of 250 m, and
    New Guinea of 1 km. `island` is small and generated. Both back ends must give the same plan.
    """

    FIGURES = ("plan_times",)
    BY_DEFAULT = False

    gpu_cases: Several[PlanName] = ["island"]
    """Cases to time on the GPU."""
    cpu_cases: Several[PlanName] = ["island"]
    """Cases to time on all the job's cores."""
    repeats: Annotated[Count, Field(le=100)] = 1
    """Timings of each."""
    maps: InputFile | None = None
    """The folder of real maps, as for `forecasts`. A case whose maps are not there is not run."""
