"""The `benchmarks.workflow` section of a study."""

from typing import Annotated, Literal

from pydantic import Field

from driftlab.study.base import Count, OneOrMore
from driftlab.study.benchmarks.base import Suite


class WorkflowSuite(Suite):
    """CPU times of whole commands and forecasts, with compiled kernels, each beside its yardstick."""

    FIGURES = ("workflow_times",)
    BY_DEFAULT = False

    cases: OneOrMore[Literal["small_study", "one_experiment", "forecast", "fit"]] = [
        "small_study",
        "one_experiment",
        "forecast",
    ]
    """`small_study` runs three tiny experiments up to the report, beside Python's import of xarray, netCDF4,
    numba and seaborn. `one_experiment` is `driftlab run STUDY experiments`, beside two such imports,
    Snakemake's own start and the simulation. `forecast` has three futures at four times on a fragmented map
    at speciation 1e-6, beside the three `loss` experiments that ask the same. `fit`, which takes about ten
    minutes a timing, fits ν and σ to a 50 ha plot with 2,000 simulations, beside 100 exact runs of it."""
    repeats: Annotated[Count, Field(le=100)] = 3
    """Timings of each."""
