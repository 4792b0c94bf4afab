"""Moves and speciations, as CSV in necsim-rust's layout."""

import numpy as np
import pandas as pd

from driftkernels.genealogy.events import MERGE, SPECIATION
from driftlab.runtime.files import PathLike, atomic, require_room, run_file
from driftlab.tracing import event_log

COLUMNS = {"lineage": "reference", "time": "time", "x": "x", "y": "y", "slot": "index", "kind": "type"}
BYTES_PER_ROW = 40


def write(source: PathLike, target: PathLike) -> None:
    events = int(event_log.header(source)["events"].sum())
    require_room(events * BYTES_PER_ROW, source, f"{events:,} events as CSV", "read events.nc instead")
    for run in event_log.runs(source, list(COLUMNS)):
        path = run_file(target, run.replicate, run.speciation, "csv")
        with atomic(path) as temporary, temporary.open("w", newline="") as file:
            for at, piece in enumerate(run.pieces):
                table = pd.DataFrame(piece)[piece["kind"] != MERGE].rename(columns=COLUMNS)
                table["type"] = np.where(table["type"] == SPECIATION, "s", "d")
                table.to_csv(file, index=False, header=at == 0)
