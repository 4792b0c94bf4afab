"""Methods on tuples of tables, in compiled code."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from driftkernels.compiled import inlined


def method(name: str, otherwise: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A function of (tables, *arguments) that calls that method of a NamedTuple, chosen at compile time.

    `otherwise` serves the tuples that lack it.
    """

    def call(tables: Any, *arguments: Any) -> Any:
        raise TypeError(f"`{name}` can be called only from compiled code")

    @overload(call, jit_options={"forceinline": True})
    def choose(tables, *arguments):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        kind = tables.instance_class
        chosen = _jitable(getattr(kind, name, otherwise) if otherwise else getattr(kind, name))
        return lambda tables, *arguments: chosen(tables, *arguments)

    return call


def has(name: str) -> Callable[..., Any]:
    """A function of some tables that tells if they have a method. To the compiler it is a constant."""

    def call(tables: Any) -> Any:
        raise TypeError(f"`has({name})` can be called only from compiled code")

    @overload(call, jit_options={"forceinline": True})
    def choose(tables):  # type: ignore[no-untyped-def]
        found = hasattr(tables.instance_class, name)
        return lambda tables: found

    return call


_registered: set[Callable[..., Any]] = set()


def _jitable(function: Callable[..., Any]) -> Callable[..., Any]:
    if function not in _registered:
        _registered.add(inlined(function))
    return function
