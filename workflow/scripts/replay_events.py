from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.tracing.replay import write_replay

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write_replay(snakemake.input.events, snakemake.output.netcdf, snakemake.output.csv)
