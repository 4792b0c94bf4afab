"""Locks that the operating system lifts when their process ends, however it ends."""

import contextlib
import itertools
import os
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from filelock import BaseFileLock, FileLock, Timeout

from driftkernels import backend
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import NEARLY_FULL, PathLike, cannot_write

GPU_POOL = "DRIFTLAB_GPU_POOL"  # how a run tells its jobs which GPUs they share
GPU_LOCKS = Path(".snakemake", "gpus")
POLL = 0.1  # seconds

_held: list[BaseFileLock] = []


def _acquired(path: Path, seconds: float) -> BaseFileLock | None:
    lock = FileLock(path, thread_local=False)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(seconds)
    except Timeout:
        return None
    except NotImplementedError:
        log.warning("this file system has no locks, so take care to start only one run")
    except OSError as error:
        raise cannot_write(path.parent, error) from None
    return lock


def hold(path: Path) -> bool:
    """Lock a file for the rest of this process's life, unless it is locked already."""
    if lock := _acquired(path, 0):
        _held.append(lock)
    return lock is not None


@contextlib.contextmanager
def holding(path: Path, refusal: str, seconds: float = 10) -> Iterator[None]:
    if not (lock := _acquired(path, seconds)):
        raise InputError(refusal)
    try:
        yield
    finally:
        lock.release()


def hold_results(folder: PathLike) -> None:
    """Refuse a run that could not write its results."""
    if not hold(Path(folder, ".lock")):
        raise InputError(f"another run is writing to {folder}; wait for it to end, or stop it")
    if min(shutil.disk_usage(place).free for place in (folder, ".")) < NEARLY_FULL:
        raise InputError("the disk is full. Free some space and run again; finished results are intact.")


def end_with_the_run() -> None:
    """End this job when a process that led to it is killed, since no lock then keeps other runs out."""
    # Snakemake starts a job through a shell, which may have replaced itself with the job.
    parents = psutil.Process().parents()
    starter = next((at for at, each in enumerate(parents) if each.name() not in ("sh", "bash")), 0)
    child = [psutil.Process(), *parents][starter]

    def watch(parent: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            while child.ppid() == parent:
                time.sleep(POLL)
        os._exit(1)

    threading.Thread(target=watch, args=[child.ppid()], daemon=True).start()


def share_gpus(jobs: int | None = None) -> int:
    """Offer this process's usable GPUs to so many jobs at once, by default one each, and count the GPUs."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [visible.split(",")[at] if visible else str(at) for at in backend.usable_gpus()]
    os.environ[GPU_POOL] = ",".join(itertools.islice(itertools.cycle(names), jobs or len(names)))
    return len(names)


def take_gpu() -> None:
    """Wait for a turn on a GPU, and hide the others. Call it before anything starts the driver."""
    if pool := os.environ.get(GPU_POOL):
        turns = pool.split(",")
        while (turn := next((at for at in range(len(turns)) if hold(GPU_LOCKS / str(at))), None)) is None:
            time.sleep(POLL)
        os.environ["CUDA_VISIBLE_DEVICES"] = turns[turn]
        log.info("using GPU %s", turns[turn])
