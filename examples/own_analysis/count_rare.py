from typing import TYPE_CHECKING

import pandas as pd

from driftlab import artefacts
from driftlab.community import communities
from driftlab.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with job(snakemake):
    rows = [
        (replicate, speciation, (community.abundances() <= snakemake.params.most).sum())
        for replicate, speciation, community in communities(snakemake.input.community)
    ]
    artefacts.write_csv(pd.DataFrame(rows, columns=["replicate", "speciation", "rare"]), snakemake.output.csv)
