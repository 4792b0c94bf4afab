"""Locks that the operating system lifts when their process ends, however it ends."""

import contextlib
import fcntl
import itertools
import os
import shutil
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import psutil

from driftkernels import backend, cards
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import NEARLY_FULL, PathLike, cannot_write

GPU_POOL = "DRIFTLAB_GPU_POOL"  # how a run tells its jobs which GPUs they share
GPU_LOCKS = Path(".snakemake", "gpus")
POLL = 0.1  # seconds

_for_good = contextlib.ExitStack()  # the locks that this process keeps until it ends


def _locked(path: Path) -> IO[str] | None:
    """The file, which is locked until it is closed. None if it is locked already."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    except OSError as error:
        raise cannot_write(path.parent, error) from None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    except OSError:  # as on Lustre without the mount option `flock`
        log.warning("this file system has no locks, so take care to start only one run")
    return file


@contextlib.contextmanager
def holding(path: Path, refusal: str, seconds: float = 10) -> Iterator[None]:
    """Lock a file for the block. If it stays locked by another for so many seconds, that is a mistake."""
    deadline = time.monotonic() + seconds
    while not (file := _locked(path)):
        if time.monotonic() > deadline:
            raise InputError(refusal)
        time.sleep(POLL)
    with file:
        yield


def hold_results(folder: PathLike) -> None:
    """Refuse a run that could not write its results."""
    if not (file := _locked(Path(folder, ".lock"))):
        raise InputError(f"another run is writing to {folder}; wait for it to end, or stop it")
    _for_good.enter_context(file)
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


def has_exclusive_gpu() -> bool:
    """Whether a visible GPU is in the compute mode that admits one process at a time."""
    return any(card.exclusive for card in cards.cards())


def share_gpus(jobs: int | None = None) -> int:
    """Offer this process's usable GPUs to so many jobs at once, by default one each, and count the GPUs."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [visible.split(",")[at] if visible else str(at) for at in backend.usable_gpus()]
    turns = jobs or len(names)
    if has_exclusive_gpu():
        turns = min(turns, len(names))
    os.environ[GPU_POOL] = ",".join(itertools.islice(itertools.cycle(names), turns))
    return len(names)


@contextlib.contextmanager
def gpu_turn() -> Iterator[str | None]:
    """Wait for a turn on one of the run's GPUs, and give its name. None if the run shares out none."""
    if not (pool := os.environ.get(GPU_POOL)):
        yield None
        return
    while True:
        for turn, name in enumerate(pool.split(",")):
            if file := _locked(GPU_LOCKS / str(turn)):
                with file:
                    yield name
                return
        time.sleep(POLL)


def take_gpu() -> None:
    """Keep a turn on a GPU for good, and hide the others. Call it before anything starts the driver."""
    if name := _for_good.enter_context(gpu_turn()):
        os.environ["CUDA_VISIBLE_DEVICES"] = name
        log.info("using GPU %s", name)
