from typing import TYPE_CHECKING

from driftlab.report.page import Contents, write
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write(Contents(**snakemake.params.contents), snakemake.output.page)
