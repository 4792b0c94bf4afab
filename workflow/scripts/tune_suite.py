from snakemake.iocontainers import snakemake

from driftlab.benchmarking import suites
from driftlab.jobs import job

with job(snakemake):
    given = snakemake.params
    suites.tune(snakemake.wildcards.suite, given.settings, given.backend, snakemake.output.times, given.store)
