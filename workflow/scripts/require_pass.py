from typing import TYPE_CHECKING

from driftlab.report.failures import require_pass
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    require_pass(snakemake.wildcards.stage, snakemake.input.verdicts, snakemake.input.page)
