"""Functions from a user's Python file."""

import functools
import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from driftkernels.mathfn.function import Function, Interval
from driftlab.errors import InputError
from driftlab.study.accuracy import OwnFunction
from driftlab.study.mistakes import nearest

MOST_ARGUMENTS = 4


def functions(name: str, own: OwnFunction) -> list[Function]:
    """The table's entries for one of a study's own functions."""
    call = _defined(name, own, "function", own.function or name)
    exact = _defined(name, own, "reference", own.reference)
    wide = _defined(name, own, "wide", own.wide) if own.wide else None
    arity = len(inspect.signature(call).parameters)
    if not 1 <= arity <= MOST_ARGUMENTS:
        raise InputError(
            f"accuracy.own.{name}: `{call.__name__}` in {own.file} takes {arity} arguments; "
            f"give it 1 to {MOST_ARGUMENTS}"
        )
    domain = (Interval(*own.range or ()),) * arity
    return [
        Function(name, dtype, backend, domain, call, exact, own.bound, "the study", screening)
        for dtype, screening in {"float32": wide, "float64": None}.items()
        for backend in dict.fromkeys(own.backends)
        if dtype in own.types
    ]


def mistake(place: str, file: str, error: BaseException) -> InputError:
    """What went wrong in a user's code, without the traceback through ours."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    where = f"{file}, line {lines[-1]}" if lines else file
    told = [line for line in str(error).splitlines() if line.strip()]
    told = told if len(told) < 12 else [*told[:5], "...", *told[-6:]]  # numba ends with the user's line
    return InputError(f"{place}: {where}: {type(error).__name__}: " + "\n  ".join(told))


def _defined(name: str, own: OwnFunction, key: str, wanted: str) -> Callable[..., Any]:
    try:
        names = _run(own.file)
    except Exception as error:
        raise mistake(f"accuracy.own.{name}", own.file, error) from None
    defined = {each: getattr(value, "py_func", value) for each, value in names.items() if callable(value)}
    if wanted not in defined:
        remedy = nearest(wanted, list(defined)) if defined else "define it"
        raise InputError(f"accuracy.own.{name}.{key}: {own.file} defines no function `{wanted}`; {remedy}")
    if key != "reference" and not inspect.isfunction(defined[wanted]):
        raise InputError(f"accuracy.own.{name}.{key}: write `{wanted}` in {own.file} with `def`")
    return defined[wanted]


@functools.cache
def _run(file: str) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": "own_functions", "__file__": file}
    exec(compile(Path(file).read_bytes(), file, "exec"), names)
    return names
