from snakemake.iocontainers import snakemake

from driftlab.figures import benchmarks_tuning
from driftlab.jobs import job

with job(snakemake):
    benchmarks_tuning.plot(snakemake.input.summary, snakemake.params.style, dict(snakemake.output.items()))
