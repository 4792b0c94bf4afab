"""The peak memory of one simulation, in a fresh process."""

import json
import subprocess
import sys
from typing import Any

from driftkernels.backend import Backend
from driftlab.benchmarking.timing import peaks
from driftlab.plan import in_memory
from driftlab.runtime.errors import InputError


def peak_memory(experiment: dict[str, Any], backend: Backend) -> dict[str, float]:
    """Bytes of the whole process, and on CUDA those that it adds on the device."""
    command = [sys.executable, "-m", __name__, json.dumps(experiment), backend]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        raise InputError(f"measuring memory ended with status {done.returncode}: {done.stderr[-500:]}")
    return json.loads(done.stdout.splitlines()[-1])


def _watch(experiment: dict[str, Any], backend: str) -> dict[str, float]:
    gauges = {}
    if backend == "cuda":
        from driftkernels.gpu import cuda

        context = cuda.current_context()
        free = context.get_memory_info().free
        gauges["peak_device_bytes"] = lambda: free - context.get_memory_info().free
    return peaks(lambda: in_memory.simulate(backend=backend, **experiment), **gauges)[1]


if __name__ == "__main__":
    print(json.dumps(_watch(json.loads(sys.argv[1]), sys.argv[2])))
