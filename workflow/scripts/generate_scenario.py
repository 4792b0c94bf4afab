from typing import TYPE_CHECKING

from driftlab.runtime.jobs import job
from driftlab.scenario.preparation import generate_scenario

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    name = snakemake.wildcards.case.split("/")[0]
    generate_scenario(snakemake.params.settings, snakemake.params.loss, name, snakemake.output.scenario)
