"""A process that does one job after another, so that the libraries are imported only once."""

import contextlib
import functools
import gc
import signal
import sys
import warnings
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from time import perf_counter
from typing import Any

from driftkernels import threads, tuning
from driftlab.plan.ledger import Ledger
from driftlab.plan.step import Step
from driftlab.rules.functions import function_of
from driftlab.runtime import locks, terminal
from driftlab.runtime.errors import log
from driftlab.runtime.jobs import reported

SILENT = ("check_inputs", "write_report", "require_pass")  # they speak for themselves


def perform(step: Step, ledger: Ledger, options: Mapping[str, Any], forced: bool, cores: int) -> bool:
    """Whether the step succeeded. Its log and the terminal say why not."""
    with reported(ledger.path(step.log)) as failure, threads.limit(cores):
        function = _imported(step.rule)
        tuning.reload()
        began = perf_counter()
        if not ledger.perform(step, function, options, forced):
            log.info("nothing that it is made from has changed, so its results stand")
        elif step.rule not in SILENT:
            terminal.say(f"{step.name.replace('/', ' ', 1)}: {terminal.duration(perf_counter() - began)}")
    return not failure


@functools.cache
def _imported(rule: str) -> Callable[..., Any]:
    """Imports leave no garbage, and searching them for it would take a sixth of a short run."""
    gc.collect()
    gc.disable()
    try:
        return function_of(rule)
    finally:
        gc.freeze()
        gc.enable()


def serve(connection: Connection) -> None:
    """Do each job that arrives, until the other end is closed."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # no result is ever half there, so it may simply end
    locks.end_with_the_run()
    terminal.show_warnings()
    # The kernels warn as a library does, and results take their warnings from the log.
    warnings.showwarning = lambda message, *_: log.warning("%s", message)
    with contextlib.suppress(EOFError):
        while True:
            job = connection.recv()
            with warnings.catch_warnings():  # Python would show a warning only to the first job that has it
                connection.send(perform(*job))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
