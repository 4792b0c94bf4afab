"""The line that says what was read from one of the user's files."""

import logging

from driftlab.runtime.errors import log

READ = 25  # a level of the log between INFO and WARNING
logging.addLevelName(READ, "READ")


def say_read(file: str, contents: str) -> None:
    """Log a file's layout, how much it holds and what was left out, for `driftlab check` and the report."""
    log.log(READ, "%s: %s", file, contents)
