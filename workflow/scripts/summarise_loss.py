from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.loss import summarise

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    params, paths = snakemake.params, iter(snakemake.input.cases)
    files = {case: [next(paths) for _ in params.points] for case in params.cases}
    summarise(files, params.times, params.points, snakemake.output.netcdf, snakemake.output.csv)
