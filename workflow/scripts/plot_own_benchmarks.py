from typing import TYPE_CHECKING

from driftlab.figures.benchmarks import common as benchmarks
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    benchmarks.plot_own(snakemake.input.summary, snakemake.params.style, snakemake.output.figure)
