from typing import TYPE_CHECKING

from driftlab.exports.events import write
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write(snakemake.input.events, snakemake.output.folder)
