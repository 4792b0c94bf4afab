from typing import TYPE_CHECKING

from driftlab.runtime.jobs import job
from driftlab.simulation.legs import Leg, simulate

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    leg = Leg(snakemake.input.scenario, snakemake.input.earlier, **snakemake.params.leg)
    resources = snakemake.resources
    backend = resources.backend if resources.gpu else "cpu"  # any GPU here is another job's
    simulate(leg, dict(snakemake.output.items()), backend, resources.lineage_mb / 1000)
