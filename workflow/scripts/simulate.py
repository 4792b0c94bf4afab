from typing import TYPE_CHECKING

from driftlab.jobs import job
from driftlab.simulation.legs import Leg, simulate

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    leg = Leg(snakemake.input.scenario, snakemake.input.earlier, **snakemake.params.leg)
    simulate(
        leg,
        dict(snakemake.output.items()),
        snakemake.resources.backend,
        snakemake.resources.lineage_mb / 1000,
    )
