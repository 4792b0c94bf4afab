"""The warm processes that do the jobs. A new one costs seconds of imports, and most jobs take far less."""

import contextlib
import multiprocessing
import os
import queue
import signal
import subprocess
import sys
import threading
from typing import Any

from driftlab.runtime.errors import log

PATIENCE = 4  # seconds that a job waits for the only worker before it starts another; less if there are more
STOPPED = threading.Event()  # set once a worker was told to end, as the whole run then is


class Worker:
    """A process of `driftlab.rules.worker`. With the name of a `gpu`, it sees only that one."""

    def __init__(self, gpu: str | None) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        command = [sys.executable, "-P", "-m", "driftlab.rules.worker", str(theirs.fileno())]
        environment = os.environ | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        with theirs:
            self.process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])

    def perform(self, *job: Any) -> bool:
        try:
            self.connection.send(job)
            return self.connection.recv()
        except (EOFError, OSError):
            if -(status := self.process.wait()) in (signal.SIGINT, signal.SIGTERM):
                STOPPED.set()
            else:
                log.error("%s ended abruptly (status %d), perhaps for lack of memory", job[0], status)
            return False

    def stop(self) -> None:
        self.connection.close()
        self.process.wait()


class Pool:
    """The workers of one GPU, or of the CPU. Snakemake limits how many jobs ask for one at a time."""

    def __init__(self, gpu: str | None) -> None:
        self._gpu = gpu
        self._workers: set[Worker] = set()
        self._idle: queue.Queue[Worker] = queue.LifoQueue()  # the latest has imported most
        self._front = threading.Lock()  # held by the job that gets the next worker

    def perform(self, *job: Any, keep: bool = True) -> bool:
        """Whether the job succeeded. Its worker stays for the next if it did, and if told to `keep` it."""
        if not (worker := self._next_worker()):
            return False
        succeeded = worker.perform(*job)
        if succeeded and keep:
            self._idle.put(worker)
        else:
            self._stop(worker)
        return succeeded

    def stop_idle(self) -> None:
        with contextlib.suppress(queue.Empty):
            while True:
                self._stop(self._idle.get_nowait())

    def _next_worker(self) -> Worker | None:
        """None once the run is stopped. Snakemake waits for the jobs that it has started, even those here."""
        with self._front:
            count = len(self._workers)
            patience = PATIENCE / count if count and not STOPPED.is_set() else 0
            with contextlib.suppress(queue.Empty):
                return self._idle.get(timeout=patience)
            if STOPPED.is_set():
                return None
            self._workers.add(worker := Worker(self._gpu))
            return worker

    def _stop(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.stop()
