from typing import TYPE_CHECKING

import pandas as pd

from driftlab.figures import style
from driftlab.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    style.use(snakemake.params.settings)
    axes = pd.read_csv(snakemake.input.csv).plot.scatter("speciation", "rare", logx=True)
    axes.set(xlabel="Speciation probability", ylabel="Rare species")
    style.save(axes.figure, snakemake.output)
