from typing import TYPE_CHECKING

from driftlab.genealogy.limits import check_scenario
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    check_scenario(snakemake.input.scenario, snakemake.params.holds, snakemake.wildcards.point)
