from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.tracing.genealogy import write

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write(snakemake.input.ancestry, snakemake.output.folder)
