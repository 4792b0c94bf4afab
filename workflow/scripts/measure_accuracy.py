from typing import TYPE_CHECKING

from driftlab.accuracy.machine import qualify
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    given = snakemake.params
    qualify(given.settings, given.backend, snakemake.input.worst_cases, snakemake.output.machine)
