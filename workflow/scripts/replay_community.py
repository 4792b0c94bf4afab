from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.tracing.replay import write_community

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write_community(snakemake.input.events, snakemake.output.community)
