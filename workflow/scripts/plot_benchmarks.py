from snakemake.iocontainers import snakemake

from driftlab.figures import benchmarks
from driftlab.jobs import job

with job(snakemake):
    benchmarks.plot(
        snakemake.input.summary, snakemake.params.suites, snakemake.params.style, snakemake.output
    )
