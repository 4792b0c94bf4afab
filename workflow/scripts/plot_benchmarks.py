from typing import TYPE_CHECKING

from driftlab.figures.benchmarks import common as benchmarks
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    benchmarks.plot(
        snakemake.input.summary, snakemake.params.suites, snakemake.params.style, snakemake.output
    )
