from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.tracing.limits import check_scenario

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    check_scenario(snakemake.input.scenario, snakemake.params.holds, snakemake.wildcards.point)
