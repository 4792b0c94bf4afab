from snakemake.iocontainers import snakemake

from driftlab.benchmarking import results
from driftlab.jobs import job

with job(snakemake):
    files = [*snakemake.input, *snakemake.params.elsewhere]
    results.summarise(files, snakemake.output.netcdf, snakemake.output.csv, snakemake.params.kind)
