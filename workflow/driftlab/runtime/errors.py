"""The error that users are meant to see, and the log of warnings."""

import contextlib
import logging
import sys
from collections.abc import Iterator

log = logging.getLogger("driftlab")


class InputError(ValueError):
    """A mistake in a study or an input file.

    The message names the file, the key or cell, the value and the remedy. It is shown with no traceback.
    """


@contextlib.contextmanager
def about(subject: str) -> Iterator[None]:
    """Start the message of an `InputError` with the key or experiment that it concerns, if any."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}" if subject else str(error)) from None


@contextlib.contextmanager
def unsaid() -> Iterator[None]:
    """Drop the log of a scenario that is only tried."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    log.filters.insert(0, drop)  # ahead of those that take notes
    try:
        yield
    finally:
        log.removeFilter(drop)


@contextlib.contextmanager
def exit_on_mistake() -> Iterator[None]:
    """End the program with an `InputError`'s message, where no job is there to report it."""
    try:
        yield
    except InputError as error:
        sys.exit(f"error: {error}")
