from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from driftlab.tracing import event_log

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

rows = []
for run in event_log.runs(snakemake.input.events, ["kind", "x", "y", "to_x", "to_y"]):
    moves, squares = 0, 0.0
    for piece in run.pieces:
        lengths = np.hypot(piece["to_x"] - piece["x"], piece["to_y"] - piece["y"])
        moves += (piece["kind"] == event_log.MOVE).sum()
        squares += (lengths**2).sum()  # the other events go nowhere
    rows.append((run.replicate, run.speciation, moves, squares / moves))
table = pd.DataFrame(rows, columns=["replicate", "speciation", "moves", "mean_square"])
table.to_csv(snakemake.output.csv, index=False)
