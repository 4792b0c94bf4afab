"""What every Snakemake script runs inside."""

import contextlib
import gc
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from driftkernels import threads
from driftkernels.backend import BackendError
from driftlab.runtime import locks, terminal
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import PathLike
from driftlab.runtime.logs import logging_to


@contextlib.contextmanager
def job(snakemake: Any) -> Iterator[None]:
    """Run the body of a rule's script as driftlab runs its own.

    It logs to the rule's log, shows warnings on the terminal too, limits the kernels to the rule's threads,
    and waits for a free GPU if the rule has the resource `gpu`. An `InputError` is shown with no traceback.

    Args:
        snakemake: The object that Snakemake gives to a script.

    Returns:
        A context manager. If its block fails, the script exits with 1.

    Example:
        >>> with job(snakemake):  # doctest: +SKIP
        ...     artefacts.write_csv(table, snakemake.output.csv)
    """
    # The imports hold no garbage, and searching them for it would take a sixth of a short job.
    gc.freeze()
    locks.end_with_the_run()
    terminal.show_warnings()
    with reported(*snakemake.log) as failure:
        if snakemake.resources.get("gpu"):
            locks.take_gpu()
        with threads.limit(snakemake.threads):
            yield
    if failure:
        sys.exit(1)


@contextlib.contextmanager
def reported(*logs: PathLike) -> Iterator[list[Exception]]:
    """Log the block to these files. What it raises is logged too, and ends up in the list."""
    failure: list[Exception] = []
    with contextlib.ExitStack() as files:
        try:
            for path in logs:
                files.enter_context(logging_to(Path(path)))
            yield failure
        except (InputError, BackendError) as error:
            log.error("%s", error)
            failure.append(error)
        except MemoryError as error:
            log.error("out of memory (%s); use a smaller sample or map, or set `memory_gb`", error)
            failure.append(error)
        except Exception as error:
            log.exception("the job failed")
            failure.append(error)
