from typing import TYPE_CHECKING

from driftlab.genealogy.replay import write_replay
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write_replay(snakemake.input.events, snakemake.output.netcdf, snakemake.output.csv)
