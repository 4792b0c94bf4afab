from typing import TYPE_CHECKING

from driftlab.figures.accuracy import plot
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    plot(snakemake.input.summary, snakemake.input.worst_cases, snakemake.params.settings, snakemake.output)
