"""For users' scripts: the runs of an event log."""

from driftlab.genealogy.event_log import (
    HOLDS,
    KINDS,
    MEANINGS,
    MERGE,
    MOVE,
    SPECIATION,
    Piece,
    Run,
    header,
    runs,
)

__all__ = ["HOLDS", "KINDS", "MEANINGS", "MERGE", "MOVE", "SPECIATION", "Piece", "Run", "header", "runs"]
