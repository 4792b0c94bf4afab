"""The step that simulates one future, piece by piece."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.coalescence.engine import Checkpoint, Progress
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.runs import Runs, batches
from driftkernels.forecast.descent import slots_of
from driftkernels.multiscale import costs
from driftkernels.multiscale.counts import Counts
from driftkernels.multiscale.schedule import Stepper
from driftlab.forecast import descent, stepping, tallies
from driftlab.forecast.inputs import Future, read_future
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, checksum
from driftlab.runtime.memory import require_memory
from driftlab.simulation import ladders, running
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.simulation.community import counts_in
from driftlab.simulation.progress import steady_bar

# It takes a piece's number, the share of all the work that is done, and the piece's progress.
Observer = Callable[[int, float, Progress], None]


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
    runner = running.runner(future.start, backend, by_cell or bool(zones), memory_gb)
    with artefacts.open_lazily(community, "community") as start, steady_bar() as show:
        simulation = Simulation(future, start, runner, may_step, running.Shard(*shard) if shard else None)
        saved, parts, done, used = None, [tallies.empty(future)], 0, simulation.runner.backend
        if checkpoint:
            what = [[each.identity for each in (future.start, *future.stages)], list(after), by_cell, shard]
            how = [may_step and ladders.VERSION, used, simulation.at_once]
            saved = Checkpoints(checkpoint, json.dumps([*what, *how, zones and checksum(zones)]))
        resumed = saved.latest() if saved else None
        if saved and resumed:
            parts, done = [tallies.from_dataset(saved.beside)], int(saved.beside["pieces"])

        def observe(piece: int, share: float, progress: Progress) -> None:
            show(share)
            if saved:
                saved(progress, lambda: tallies.to_dataset(pd.concat(parts)).assign(pieces=piece))

        try:
            for part in simulation.tallies(done, resumed or Checkpoint(), observe):
                parts.append(part)
        except DoesNotFit as error:
            raise InputError(f"{error} That key goes in the future's stage.") from None
    attributes = artefacts.derived("tally", [scenario, community, *stages], backend=used)
    attributes["stepped_times"] = len(simulation.stepped)
    artefacts.write(tallies.to_dataset(tallies.summed(pd.concat(parts))), path, attributes)
    if saved:
        saved.discard()


class Simulation:
    """A future's runs, in batches. Of each, the first times may be stepped, and the `rest` are traced.

    The steps of a batch are one piece of work, and its tracing has several.
    """

    def __init__(
        self,
        future: Future,
        start: xr.Dataset,
        runner: running.Runner,
        may_step: bool,
        shard: running.Shard | None,
    ) -> None:
        schedule, cells = stepping.schedule_of(future) if may_step else None, future.start.sample.cell_words()
        self.future, self.start, self.cells, self.shard = future, start, cells, shard
        self.rest = stepping.rest_of(future, schedule) if schedule else future
        self.stepped = list(future.after[: len(future.after) - len(self.rest.after)])
        self.replicates = range(future.start.replicates)
        items = records = int(start["records"].max())
        size = records * float(descent.BYTES_PER_RECORD)
        if schedule:
            growth = max(len(stage.cells) for stage in schedule.stages) / len(cells)
            size = growth * costs.bytes_to_step(records, len(cells))
        if schedule and shard:  # steps need whole runs
            own, self.shard = replace(shard, by="landscape").of_sample(len(self.replicates)), None
            self.replicates = self.replicates[own.first : own.first + own.size]
        if largest := max((self.rest.sample_at(time).size for time in self.rest.after), default=0):
            slots = self.rest.start.sample.size
            items, size = max(largest, slots), size + slots * descent.BYTES_PER_SLOT
        backend, self.at_once = runner.room_for(items, size)
        if backend == "cpu":
            require_memory(size, "one run of this future", "use a smaller map, or earlier times in `after`")
        self.runner = replace(runner, backend=backend)
        self.stepper = Stepper(schedule, backend) if schedule else None

    def tallies(self, done: int, resumed: Checkpoint, observer: Observer) -> Iterator[pd.DataFrame]:
        """Those of the pieces from number `done` on, the first of which may be `resumed`."""
        every, number = batches(self.replicates, len(self.future.start.speciation), self.at_once), 0
        for at, runs in enumerate(every):
            pieces = descent.pieces_of(self.rest, runs, self.shard, self.runner.backend)
            first, number = number, number + 1 + len(pieces)
            if number <= done:
                continue
            # The steps of a future that is also traced take about as long as the tracing.
            steps = float(bool(self.stepper)) / (1 + bool(pieces))
            births = np.cumsum([0, *(piece.births for piece in pieces)])
            shares = (at + steps + (1 - steps) * births / max(births[-1], 1)) / len(every)

            def observe(
                share: float, at: int = at, piece: int = max(first, done), steps: float = steps
            ) -> None:
                progress = Progress(self.future.after[-1], 0, 1.0, lambda: resumed)
                observer(piece, (at + steps * share) / len(every), progress)

            observe(0)
            parts, counts = self._step(runs, observe)
            if first >= done:
                yield from parts
            if pieces:
                slots = slots_of(
                    self.runner.backend, counts, self.rest.start.sample, runs, self.rest.start.seed
                )
            del counts
            for place, piece in enumerate(pieces):
                if first + 1 + place >= done:
                    watch = functools.partial(observer, first + 1 + place, shares[place])
                    tally = descent.traced(self.rest, runs, piece, slots, self.runner, resumed, watch)
                    resumed = Checkpoint()
                    yield tally.assign(time=tally["time"] + len(self.stepped))

    def _step(self, runs: Runs, observer: Callable[[float], None]) -> tuple[list[pd.DataFrame], Counts]:
        """The tallies of the times that are stepped, and the counts where any others are traced back to."""
        backend, stepper = self.runner.backend, self.stepper
        if not stepper:
            return [], counts_in(self.start, self.cells, runs, backend)
        times, parts = self.stepped + [stepper.schedule.until] * bool(self.rest.after), []
        steps = stepper.run(counts_in(self.start, self.cells, runs, backend), runs, times, observer)
        for time in range(len(self.stepped)):
            parts.append(stepping.tally(self.future, runs, time, *next(steps), backend))
        return parts, next(steps, (None, None))[1]
