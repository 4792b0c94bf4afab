from typing import TYPE_CHECKING

from driftlab.analysis.gather import gather
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    gather(
        snakemake.input.statistics,
        snakemake.params.coordinates,
        snakemake.output.netcdf,
        snakemake.output.csv,
    )
