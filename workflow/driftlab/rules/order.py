"""What a job is to do. It is written down, so that no edit of the study reaches a run that is under way."""

import functools
import gc
import pickle
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from driftlab.plan import jobs
from driftlab.plan.ledger import Ledger
from driftlab.plan.step import Step
from driftlab.runtime.errors import log
from driftlab.runtime.files import atomic
from driftlab.runtime.jobs import job


@dataclass(frozen=True)
class Order:
    steps: list[Step]
    forced: set[str]
    results: str
    makers: dict[str, str]  # the name of the step that writes each result that these steps read
    backend: str
    memory_gb: float | None
    beside: int = 1  # jobs that may run at the same time, itself included

    def write(self, path: str) -> None:
        with atomic(path) as temporary:
            temporary.write_bytes(pickle.dumps(self))

    @staticmethod
    @functools.cache
    def read(path: str) -> "Order":
        return pickle.loads(Path(path).read_bytes())

    def run(self, snakemake: Any) -> None:
        backend = self.backend if snakemake.resources.get("gpu") else "cpu"  # any GPU here is another job's
        gc.disable()  # imports leave no garbage, and searching them for it takes a sixth of a short job
        for step in self.steps:
            step.imported()
        gc.enable()
        # The kernels warn as a library does, and the report takes its warnings from the logs.
        warnings.showwarning = lambda message, *_: log.warning("%s", message)
        with job(snakemake):
            options = {"backend": backend, "memory_gb": self.memory_gb}
            jobs.run(self.steps, Ledger(self.results, self.makers), self.forced, options)
