from typing import TYPE_CHECKING

from driftlab.figures.validation import plot
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    plot(snakemake.input.summary, dict(snakemake.output.items()), snakemake.params.settings)
