from typing import TYPE_CHECKING

from driftlab.figures.analyses import plot
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    plot(dict(snakemake.input.items()), dict(snakemake.output.items()), snakemake.params.settings)
