from typing import TYPE_CHECKING

from driftlab.analysis.point import check
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    check(snakemake.input.scenarios, snakemake.params.settings)
