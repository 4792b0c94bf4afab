from typing import TYPE_CHECKING

from driftlab.runtime.jobs import job
from driftlab.simulation.legs import summarise

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    params, output = snakemake.params, snakemake.output
    summarise(snakemake.input.points, params.coordinates, params.folders, output.netcdf, output.csv)
