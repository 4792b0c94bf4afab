from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.report.page import Contents, write

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    write(Contents(**snakemake.params.contents), snakemake.output.page)
