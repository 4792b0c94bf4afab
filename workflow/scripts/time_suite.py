from snakemake.iocontainers import snakemake

from driftlab.benchmarking import suites
from driftlab.jobs import job

with job(snakemake):
    given = snakemake.params
    suites.run(snakemake.wildcards.suite, given.settings, given.limits, given.backend, snakemake.output.times)
