from typing import TYPE_CHECKING

from driftlab.genealogy.trees import write
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write(snakemake.input.ancestry, snakemake.output.folder)
