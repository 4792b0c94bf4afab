"""Tracing a future's individuals back to its start, and tallying whom they descend from."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from driftkernels.backend import Backend
from driftkernels.coalescence.engine import PIECE, Checkpoint, Engine, Progress
from driftkernels.coalescence.lineages import Share
from driftkernels.coalescence.runs import Runs
from driftkernels.coalescence.sample import Sample
from driftkernels.forecast.descent import Slots, descendants
from driftlab.forecast import tallies
from driftlab.forecast.inputs import Future
from driftlab.simulation import running

AT_ONCE = PIECE  # lineages
BYTES_PER_SLOT, BYTES_PER_RECORD = 4, 16  # of the starting community


@dataclass(frozen=True)
class Piece:
    """Some individuals of a batch of runs, at one time. Lineages need not know of others to be traced."""

    time: int  # its place in `after`
    sample: Sample
    share: Share
    births: float  # roughly, in one run


def pieces_of(future: Future, runs: Runs, shard: running.Shard | None, backend: Backend) -> list[Piece]:
    pieces, most = [], max(1, AT_ONCE[backend] // runs.size)
    for time, after in enumerate(future.after):
        sample = future.sample_at(after)
        own = shard.of_sample(sample.size) if shard else Share(0, 1, sample.size)
        for at in range(0, own.size, most):
            share = Share(own.first + at * own.stride, own.stride, min(most, own.size - at))
            pieces.append(Piece(time, sample, share, share.size * (3 + math.log1p(after))))
    return pieces


def traced(
    future: Future,
    runs: Runs,
    piece: Piece,
    slots: Slots,
    runner: running.Runner,
    resumed: Checkpoint,
    observer: Callable[[Progress], None],
) -> pd.DataFrame:
    """The tally of a piece. `slots` are those of the runs at the future's start."""
    timeline = future.back_from(future.after[piece.time], runs.replicates)
    epochs = [
        replace(each, speciation=[each.speciation[at] for at in runs.values]) for each in timeline.epochs
    ]
    tracer = Engine(
        replace(timeline, epochs=epochs),
        piece.sample,
        share=piece.share,
        backend=runner.backend,
        members=runner.community,
        settings=runner.settings,
        observer=observer,
    )
    state = tracer.run(timeline.start, resumed, to_host=False)
    del tracer  # and its memory
    found = descendants(runner.backend, state, slots, piece.sample, None if future.by_cell else future.places)
    return tallies.tally_of(found, future, runs.first, piece.time)
