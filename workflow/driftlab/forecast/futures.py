"""The step that simulates one future, piece by piece."""

import json
from collections.abc import Sequence

import pandas as pd

from driftkernels.coalescence.engine import Progress
from driftkernels.coalescence.fixups import DoesNotFit
from driftlab.forecast import descent, stepping, tallies
from driftlab.forecast.inputs import read_future
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, checksum
from driftlab.simulation import ladders, running
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.simulation.progress import steady_bar


def simulate_future(
    scenario: PathLike,
    community: PathLike,
    stages: Sequence[PathLike],
    zones: PathLike | None,
    after: Sequence[float],
    by_cell: bool,
    may_step: bool,
    shard: tuple[int, int, str] | None,
    path: PathLike,
    checkpoint: PathLike | None,
    backend: str,
    memory_gb: float | None,
) -> None:
    """Write the tally of one future at all its times, or a shard of it.

    `may_step` is for the multiscale engine, where everybody on a map is sampled.
    """
    future = read_future(scenario, community, stages, zones, after, by_cell)
    course = stepping.course_of(future) if may_step else None
    runner = running.runner(future.start, backend, by_cell or bool(zones), memory_gb)
    saved, parts, done = None, [tallies.empty(*["zone"] * bool(zones), *["y", "x"] * by_cell)], 0
    if checkpoint:
        what = [[each.identity for each in (future.start, *future.stages)], list(after), by_cell, shard]
        method = ladders.VERSION if course else runner.backend
        saved = Checkpoints(checkpoint, json.dumps([*what, method, zones and checksum(zones)]))
    resumed = saved.latest() if saved else None
    if saved and resumed:
        parts, done = [tallies.from_dataset(saved.beside)], int(saved.beside["pieces"])
    with steady_bar() as show:

        def observe(piece: int, share: float, progress: Progress) -> None:
            show(share)
            if saved:
                saved(progress, lambda: tallies.to_dataset(pd.concat(parts)).assign(pieces=piece))

        if course:
            pieces = stepping.stepped(future, course, shard, done, observe)
        else:
            pieces = descent.traced(future, runner, shard, done, resumed, observe)
        try:
            for part in pieces:
                parts.append(part)
        except DoesNotFit as error:
            raise InputError(f"{error} That key goes in the future's stage.") from None
    used = "cpu" if course else runner.backend
    attributes = artefacts.derived("tally", [scenario, community, *stages], backend=used)
    artefacts.write(tallies.to_dataset(tallies.summed(pd.concat(parts))), path, attributes)
    if saved:
        saved.discard()
