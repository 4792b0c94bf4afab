"""Functions from a user's Python file."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from driftkernels.mathfn.function import Function, Interval
from driftlab.runtime import own_code
from driftlab.runtime.errors import InputError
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


def _defined(name: str, own: OwnFunction, key: str, wanted: str) -> Callable[..., Any]:
    try:
        names = own_code.run(Path(own.file).read_bytes(), own.file)
    except Exception as error:
        raise own_code.mistake(f"accuracy.own.{name}", own.file, error) from None
    defined = {each: getattr(value, "py_func", value) for each, value in names.items() if callable(value)}
    if wanted not in defined:
        remedy = nearest(wanted, list(defined)) if defined else "define it"
        raise InputError(f"accuracy.own.{name}.{key}: {own.file} defines no function `{wanted}`; {remedy}")
    if key != "reference" and not inspect.isfunction(defined[wanted]):
        raise InputError(f"accuracy.own.{name}.{key}: write `{wanted}` in {own.file} with `def`")
    return defined[wanted]
