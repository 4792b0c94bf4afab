"""What a simulation job asks of the machine or the cluster, from the estimates in its scenario file."""

import functools
import math
import os
from dataclasses import dataclass

from driftlab.runtime.files import PathLike
from driftlab.runtime.machine import WORTH_A_GPU

WORTH_A_THREAD = 2.0  # seconds of work: about what it takes to start a job
BASE_MB, BASE_MINUTES = 2000, 10  # for Python, its libraries and compiling
MEMORY_MARGIN, TIME_MARGIN = 2, 4  # the estimates hold to within a small factor


@dataclass(frozen=True)
class Work:
    lineages: float = 0
    bytes: float = 0
    core_seconds: float = 0
    serial_seconds: float = 0

    def shard(self, shards: int) -> "Work":
        """A shard stops before the last lineages, but may meet as many species as the whole sample has."""
        return Work(self.lineages / shards, self.bytes, self.core_seconds / shards)

    def threads(self, cores: int) -> int:
        """As many as it can keep busy, so that small jobs run side by side."""
        each = max(WORTH_A_THREAD, self.serial_seconds / 10)  # less would hardly shorten the job
        return max(1, min(cores, math.ceil(self.core_seconds / each)))

    def suits_a_gpu(self, cores: int) -> bool:
        return self.lineages > WORTH_A_GPU * cores

    def memory_mb(self, attempt: int) -> int:
        return math.ceil((BASE_MB + MEMORY_MARGIN * self.bytes / 1e6) * attempt)

    def minutes(self, threads: int, attempt: int) -> int:
        """On the CPU: a GPU is no slower, and leaves the last lineages to the CPU."""
        seconds = self.core_seconds / threads + self.serial_seconds
        return math.ceil((BASE_MINUTES + TIME_MARGIN * seconds / 60) * 2 ** (attempt - 1))


def work_in(scenario: PathLike) -> Work:
    """No work while the file is not there: Snakemake asks again when the job is ready to run."""
    return _stored_work(str(scenario), os.path.getmtime(scenario)) if os.path.exists(scenario) else Work()


@functools.cache
def _stored_work(scenario: str, modified: float) -> Work:
    import netCDF4  # xarray would add a second to every start of Snakemake

    try:
        with netCDF4.Dataset(scenario) as file:
            runs = file.dimensions["replicate"].size * file.dimensions["speciation"].size
            estimates = (file.estimated_bytes, file.estimated_core_seconds, file.estimated_serial_seconds)
            return Work(float(file.individuals) * runs, *map(float, estimates))
    except OSError:
        return Work()  # the job says what is wrong with the file
