from typing import TYPE_CHECKING

from driftlab.runtime.jobs import job
from driftlab.validation.suite import write_group

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write_group(
        snakemake.wildcards.group,
        snakemake.params.settings,
        snakemake.params.backend,
        snakemake.output.comparisons,
    )
