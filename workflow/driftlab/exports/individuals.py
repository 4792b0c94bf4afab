"""Species by individual, as SQLite in necsim-rust's layout."""

import contextlib
import sqlite3
from collections.abc import Iterator
from typing import Any

import numpy as np

from driftlab.exports.locations import SPECIES_BYTES
from driftlab.runtime.files import PathLike, atomic, run_file
from driftlab.scenario.stored import sample_from
from driftlab.tracing import event_log
from driftlab.tracing.individuals import heirs_of, individuals_of, species_of

CREATE = """CREATE TABLE SPECIES_LOCATIONS (
    id INTEGER PRIMARY KEY NOT NULL, x INTEGER NOT NULL, y INTEGER NOT NULL, i INTEGER NOT NULL,
    parent INTEGER, species TEXT NOT NULL
)"""
INSERT = (
    f"INSERT INTO SPECIES_LOCATIONS VALUES (?, ?, ?, ?, nullif(?, -1), printf('%0{2 * SPECIES_BYTES}x', ?))"
)
ROWS_AT_ONCE = 1 << 16


def write(source: PathLike, target: PathLike) -> None:
    """A file for each run of a log with merges."""
    individuals = individuals_of(sample_from(event_log.header(source)))
    ids = np.arange(len(individuals.x))
    for run in event_log.runs(source, ["kind", "lineage", "heir"]):
        heirs = heirs_of(run.without_moves())
        path = run_file(target, run.replicate, run.speciation, "sqlite")
        with atomic(path) as temporary, contextlib.closing(sqlite3.connect(temporary)) as database:
            database.execute("PRAGMA journal_mode = OFF")  # the renaming protects it
            database.execute(CREATE)
            database.executemany(
                INSERT, _rows(ids, *individuals, np.where(heirs == ids, -1, heirs), species_of(heirs))
            )
            database.commit()


def _rows(*columns: np.ndarray) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(columns[0]), ROWS_AT_ONCE):
        yield from zip(*(column[start : start + ROWS_AT_ONCE].tolist() for column in columns), strict=True)
