"""The `benchmarks.forecasts` section of a study."""

from typing import Annotated, Literal

from pydantic import Field

from driftlab.study.base import Count, InputFile
from driftlab.study.benchmarks.base import Suite
from driftlab.study.benchmarks.engine import Several

ForecastName = Literal[
    "island", "guadeloupe_260m", "guadeloupe_29m", "new_guinea_900m", "new_guinea_300m",
    "guadeloupe_five_types", "guadeloupe_five_types_mixed",
]  # fmt: skip


class ForecastsSuite(Suite):
    """Wall times of whole forecasts in memory, with compiled kernels, and the rate of their steps forward.

    Each has the multiscale engine, σ 40 m, four times up to 200 generations, and two futures beside
    `unchanged`: the clearing that its maps show, and the loss of the eastern half too. `guadeloupe_260m` has
    20 replicates and `guadeloupe_29m` two, at speciation 1e-6. `new_guinea_900m` and `new_guinea_300m` have
    one, at 1e-8. `island` is small and generated. A case that runs on both back ends must give equal results.
    `guadeloupe_five_types` is `guadeloupe_260m` with five `types`, in stripes that hold equally many trees,
    and `guadeloupe_five_types_mixed` has 40% generalists too.
    """

    FIGURES = ("forecast_times",)
    BY_DEFAULT = False

    gpu_cases: Several[ForecastName] = ["island"]
    """Cases to time on the GPU."""
    cpu_cases: Several[ForecastName] = ["island"]
    """Cases to time on all the job's cores."""
    repeats: Annotated[Count, Field(le=100)] = 1
    """Timings of each."""
    maps: InputFile | None = None
    """The folder of real maps: `guadeloupe/fcc123`, `new-guinea/landcover2001` and `landcover2015` beside it,
    each as `.npy` or `.tif`. A case whose maps are not there is not run."""
