from typing import TYPE_CHECKING

from driftlab.genealogy.trace import trace
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    trace(
        snakemake.input.scenario,
        snakemake.input.diversity,
        snakemake.params.holds,
        snakemake.output.events,
        snakemake.resources.backend,
    )
