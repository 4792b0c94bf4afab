"""What every Snakemake script runs inside."""

import contextlib
import gc
import logging
import sys
from collections.abc import Iterator
from typing import Any

from driftkernels.backend import BackendError
from driftlab.runtime import locks
from driftlab.runtime.errors import InputError, log


@contextlib.contextmanager
def job(snakemake: Any) -> Iterator[None]:
    """Log to the rule's log, show warnings on the terminal too, and report users' mistakes plainly."""
    from driftkernels import threads

    # The imports hold no garbage, and searching them for it would take a sixth of a short job.
    gc.freeze()
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    terminal.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
    log.setLevel(logging.INFO)
    log.addHandler(terminal)
    for path in snakemake.log:
        file = logging.FileHandler(path, "w", encoding="utf-8")
        file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s: %(message)s"))
        log.addHandler(file)
    logging.raiseExceptions = False  # on a full disk, logging's own traceback would bury the message
    try:
        if snakemake.resources.get("gpu"):
            locks.take_gpu()
        with threads.limit(snakemake.threads):
            yield
    except (InputError, BackendError) as error:
        log.error("%s", error)
        sys.exit(1)
    except Exception:
        log.exception("the job failed")
        sys.exit(1)
