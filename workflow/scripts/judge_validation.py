from typing import TYPE_CHECKING

from driftlab.runtime.jobs import job
from driftlab.validation.verdicts import summarise

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    summarise(
        snakemake.input.groups,
        snakemake.params.settings,
        snakemake.input.experiments,
        snakemake.params.published,
        snakemake.output.netcdf,
        snakemake.output.csv,
    )
