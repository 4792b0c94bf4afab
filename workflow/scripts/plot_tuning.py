from typing import TYPE_CHECKING

from driftlab.figures.benchmarks import tuning as benchmarks_tuning
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    benchmarks_tuning.plot(snakemake.input.summary, snakemake.params.style, dict(snakemake.output.items()))
