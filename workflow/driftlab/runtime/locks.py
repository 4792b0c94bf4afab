"""Locks that the operating system lifts when their process ends, however it ends."""

import fcntl
import itertools
import os
import shutil
from pathlib import Path

from driftkernels import backend
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import NEARLY_FULL, PathLike

GPU_POOL = "DRIFTLAB_GPU_POOL"  # how a run tells its jobs which GPUs they share
GPU_LOCKS = Path(".snakemake", "gpus")


def hold(path: Path) -> bool:
    """Lock a file for the rest of this process's life, unless it is locked already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(file)
        return False
    except OSError as error:  # some network file systems have no locks
        log.warning("cannot lock %s (%s), so take care to start only one run", path, error.strerror)
    return True


def hold_results(folder: PathLike) -> None:
    """Refuse a run that could not write its results, before Snakemake removes any that are out of date."""
    try:
        free = hold(Path(folder, ".lock"))
    except OSError as error:
        raise InputError(
            f"cannot write in {folder}: {error.strerror}; check `results` and its disk"
        ) from None
    if not free:
        raise InputError(f"another run is writing to {folder}; wait for it to end, or stop it")
    if min(shutil.disk_usage(place).free for place in (folder, ".")) < NEARLY_FULL:
        raise InputError("the disk is full. Free some space and run again; finished results are intact.")


def share_gpus() -> int:
    """Offer this process's GPUs to the jobs that it starts, and count them."""
    count, visible = backend.gpu_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ[GPU_POOL] = ",".join(visible.split(",")[:count] if visible else map(str, range(count)))
    return count


def take_gpu() -> None:
    """Hide all GPUs but one that no other job has. Call it before anything starts the driver."""
    pool = os.environ.get(GPU_POOL, "").split(",")
    if len(pool) > 1:
        # Where `--resources gpu=N` allows more jobs than GPUs, the turns go round the pool again.
        turn = next(turn for turn in itertools.count() if hold(GPU_LOCKS / str(turn)))
        os.environ["CUDA_VISIBLE_DEVICES"] = pool[turn % len(pool)]
        log.info("using GPU %s", os.environ["CUDA_VISIBLE_DEVICES"])
