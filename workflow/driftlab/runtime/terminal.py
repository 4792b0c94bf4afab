"""What a run tells its user. Its jobs share a folder in which they note what has been said."""

import atexit
import contextlib
import hashlib
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

from driftlab.runtime.errors import log

SAID = "DRIFTLAB_SAID"
WARNED: list[str] = []  # by this process


def say(text: str) -> None:
    print(f"{text}\n", end="", file=sys.stderr, flush=True)  # in one write, since jobs share the terminal


def begin_run() -> None:
    """From here on, this process and those that it starts show each warning once."""
    os.environ[SAID] = tempfile.mkdtemp(prefix="driftlab-")
    atexit.register(shutil.rmtree, os.environ[SAID], ignore_errors=True)
    show_warnings()


def show_warnings() -> None:
    log.setLevel(logging.INFO)
    logging.raiseExceptions = False  # on a full disk, logging's own traceback would bury the message
    if not any(isinstance(handler, _Warnings) for handler in log.handlers):
        log.addHandler(_Warnings(logging.WARNING))


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            WARNED.append(record.getMessage())
        text = f"{record.levelname.lower()}: {self.format(record)}"
        if _is_news(text):
            say(text)


def _is_news(text: str) -> bool:
    with contextlib.suppress(KeyError, OSError):  # outside a run, or on another machine than the run's
        mark = Path(os.environ[SAID], hashlib.sha256(text.encode(errors="replace")).hexdigest())
        if mark.exists():
            return False
        mark.touch()
    return True


def duration(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
