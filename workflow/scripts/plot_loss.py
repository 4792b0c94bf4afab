from typing import TYPE_CHECKING

from driftlab.figures.loss import plot
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    stored, params = snakemake.input, snakemake.params
    maps = list(zip(stored.before, stored.after, strict=True))
    plot(stored.loss, maps, params.points, dict(snakemake.output.items()), params.settings)
