from typing import TYPE_CHECKING

from driftlab.benchmarking import results
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    files = [*snakemake.input, *snakemake.params.elsewhere]
    results.summarise(files, snakemake.output.netcdf, snakemake.output.csv, snakemake.params.kind)
