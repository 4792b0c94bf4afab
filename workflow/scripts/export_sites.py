from typing import TYPE_CHECKING

from driftlab.exports.sites import write
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write(snakemake.input.community, snakemake.output.folder)
