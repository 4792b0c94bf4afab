"""Methods on tuples of tables, in compiled code."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from driftkernels.compiled import inlined


def method(name: str, optional: bool = False) -> Callable[..., Any]:
    """A function of (tables, *arguments) that calls that method of a NamedTuple, chosen at compile time."""

    def call(tables: Any, *arguments: Any) -> Any:
        raise TypeError(f"`{name}` can be called only from compiled code")

    @overload(call, jit_options={"forceinline": True})
    def choose(tables, *arguments):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if optional and not hasattr(tables.instance_class, name):
            return lambda tables, *arguments: None
        chosen = _jitable(getattr(tables.instance_class, name))
        return lambda tables, *arguments: chosen(tables, *arguments)

    return call


_registered: set[Callable[..., Any]] = set()


def _jitable(function: Callable[..., Any]) -> Callable[..., Any]:
    if function not in _registered:
        _registered.add(inlined(function))
    return function
