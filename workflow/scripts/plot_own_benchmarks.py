from snakemake.iocontainers import snakemake

from driftlab.figures import benchmarks
from driftlab.jobs import job

with job(snakemake):
    benchmarks.plot_own(snakemake.input.summary, snakemake.params.style, snakemake.output.figure)
