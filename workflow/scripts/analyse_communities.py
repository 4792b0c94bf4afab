from typing import TYPE_CHECKING

from driftlab.analysis.point import write
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write(
        snakemake.input.scenario,
        snakemake.input.community,
        snakemake.input.files,
        snakemake.params.settings,
        snakemake.output.statistics,
    )
