from typing import TYPE_CHECKING

from driftlab.accuracy.results import summarise
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    summarise([snakemake.input.here, *snakemake.input.elsewhere], **snakemake.output)
