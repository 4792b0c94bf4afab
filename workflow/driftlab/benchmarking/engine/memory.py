"""The peak memory of one simulation, in a fresh process."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import psutil

from driftkernels.backend import Backend
from driftlab.plan import in_memory
from driftlab.runtime.errors import InputError

INTERVAL = 0.002  # seconds between looks


def peak_memory(experiment: dict[str, Any], backend: Backend) -> dict[str, float]:
    """Bytes of the whole process, and on CUDA those that it adds on the device."""
    command = [sys.executable, "-m", __name__, json.dumps(experiment), backend]
    done = subprocess.run(command, capture_output=True, errors="replace")
    if done.returncode:
        raise InputError(f"measuring memory ended with status {done.returncode}: {done.stderr[-500:]}")
    return json.loads(done.stdout.splitlines()[-1])


def _watch(experiment: dict[str, Any], backend: str) -> dict[str, float]:
    # Not ru_maxrss, which a process inherits from its parent.
    process = psutil.Process()
    gauges = {"peak_bytes": lambda: process.memory_info().rss}
    if backend == "cuda":
        from driftkernels.gpu import cuda

        context = cuda.current_context()
        free = context.get_memory_info().free
        gauges["peak_device_bytes"] = lambda: free - context.get_memory_info().free
    peaks = {name: gauge() for name, gauge in gauges.items()}
    with ThreadPoolExecutor(1) as pool:
        simulation = pool.submit(in_memory.simulate, backend=backend, **experiment)
        while wait([simulation], INTERVAL).not_done:
            peaks = {name: max(peaks[name], gauge()) for name, gauge in gauges.items()}
        simulation.result()
    return peaks


if __name__ == "__main__":
    print(json.dumps(_watch(json.loads(sys.argv[1]), sys.argv[2])))
