from typing import TYPE_CHECKING

from driftlab.figures.diversity import plot
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    stored, params = snakemake.input, snakemake.params
    plot(stored.summary, stored.scenarios, params.points, dict(snakemake.output.items()), params.settings)
