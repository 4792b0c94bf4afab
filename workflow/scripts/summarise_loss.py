from typing import TYPE_CHECKING

from driftlab.analysis.loss import summarise
from driftlab.runtime.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    params, paths = snakemake.params, iter(snakemake.input.cases)
    files = {case: [next(paths) for _ in params.points] for case in params.cases}
    summarise(files, params.times, params.points, snakemake.output.netcdf, snakemake.output.csv)
