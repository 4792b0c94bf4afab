"""Checkpoints, from which a job that was killed goes on."""

import os
from collections.abc import Callable
from pathlib import Path
from time import monotonic

import xarray as xr

from driftkernels.coalescence.engine import Checkpoint, Progress
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import PathLike, remove_partial
from driftlab.scenario import lineage_file, stored

MOST_OVERHEAD = 0.1  # of a job's time


class Checkpoints:
    """One job's checkpoint file. `identity` stands for all that decides what the job computes."""

    def __init__(self, path: PathLike, identity: str) -> None:
        self.path, self.identity = Path(path), identity
        self.interval = float(os.environ.get("DRIFTLAB_CHECKPOINT_SECONDS", 60))
        self.due = monotonic() + self.interval
        self.beside = xr.Dataset()  # the latest checkpoint's variables, with those that its job added

    def latest(self) -> Checkpoint | None:
        if not self.path.exists():
            return None
        try:
            dataset = lineage_file.unseal(self.path, "checkpoint")
            if dataset.attrs.get("identity") != self.identity:
                raise InputError(f"{self.path} is from other settings or inputs")
        except InputError as flaw:
            log.warning("not using the checkpoint, and starting afresh: %s", str(flaw).split("; ")[0])
            return None
        log.warning("resuming from the checkpoint at %.6g generations", float(dataset["generations"]))
        self.beside = dataset
        states = [stored.state_from(dataset, f"part{part}_") for part in range(int(dataset["parts"]))]
        return Checkpoint(states, int(dataset["seeded"]))

    def __call__(self, progress: Progress, beside: Callable[[], xr.Dataset] = xr.Dataset) -> None:
        began = monotonic()
        if began < self.due:
            return
        states, seeded = progress.checkpoint()
        dataset = beside().assign(parts=len(states), seeded=seeded, generations=progress.generations)
        for part, state in enumerate(states):
            dataset.update(stored.state_variables(state, f"part{part}_"))
        lineage_file.seal(
            dataset, self.path, artefacts.provenance("checkpoint", {}) | {"identity": self.identity}
        )
        log.info("checkpoint at %.6g generations, with %d live lineages", progress.generations, progress.live)
        self.due = monotonic() + max(self.interval, (monotonic() - began) / MOST_OVERHEAD)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        remove_partial(self.path)
