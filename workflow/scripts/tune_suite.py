from typing import TYPE_CHECKING

from driftlab.benchmarking import suites
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    given = snakemake.params
    suites.tune(snakemake.wildcards.suite, given.settings, given.backend, snakemake.output.times, given.store)
