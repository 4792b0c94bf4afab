"""Running a user's Python file."""

import functools
import re
import textwrap
import traceback
from typing import Any

from driftlab.runtime.errors import InputError

MODULE = "own_code"
MOST_LINES = 12


@functools.cache
def run(source: str | bytes, file: str) -> dict[str, Any]:
    """The names that the source defines. It runs once, so that numba compiles what it defines once."""
    names: dict[str, Any] = {"__name__": MODULE, "__file__": file}
    exec(compile(source, file, "exec"), names)
    return names


def mistake(place: str, file: str, error: BaseException) -> InputError:
    """What went wrong in a user's code, without the traceback through ours."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    where = f"{file}, line {lines[-1]}" if lines else file
    # numba wraps its finding in one for each caller.
    cause = re.split(r"Failed in \w+ mode pipeline.*", str(error))[-1]
    told = [line for line in textwrap.dedent(cause).splitlines() if line.strip()][:MOST_LINES]
    return InputError(f"{place}: {where}: {type(error).__name__}: " + "\n  ".join(told))
