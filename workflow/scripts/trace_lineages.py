from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.tracing.trace import trace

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
