"""Stable partition of an array into two or three bins, on CUDA or the CPU.

A selector is an array of flags, of which any non-zero one selects, or a function of one item that numba can
compile. NumPy arrays come back as NumPy arrays, and device arrays stay on the device. Every form takes:

- `backend`: "auto", "cuda" or "cpu".
- `out`: where to write, in place of new arrays. Each must hold its bin. None in a tuple discards that bin.
- `scratch`: a `Scratch` to use again. With it and `out`, a call allocates nothing.
- `stream`: a numba.cuda stream. A call returns when its work on that stream is done.
"""

from collections.abc import Callable, Sequence
from typing import Any

from driftkernels.partition import cpu
from driftkernels.partition.request import Request, Scratch, checked

__all__ = ["Scratch", "partition", "three_way", "two_way"]


def partition(
    values: Any,
    selector: Any,
    *,
    backend: str = "auto",
    out: Any = None,
    scratch: Scratch | None = None,
    stream: Any = None,
) -> tuple[Any, int]:
    """Move the selected items to the front.

    Args:
        values: A NumPy or device array.
        selector: An array of flags, or a function of one item that numba can compile.
        backend: 'auto', 'cuda' or 'cpu'.
        out: Where to write, in place of new arrays.
        scratch: A `Scratch` to use again.
        stream: A numba.cuda stream.

    Returns:
        The selected items in order, then the rejected ones reversed; and how many were selected.

    Example:
        >>> partition(np.arange(5), np.array([0, 1, 0, 1, 0]))
        (array([1, 3, 4, 2, 0]), 2)
    """
    request = checked(values, [selector], None if out is None else [out], backend, one_array=True)
    (ordered,), counts = _run(request, scratch, stream)
    return ordered, counts[0]


def two_way(
    values: Any,
    selector: Any,
    *,
    backend: str = "auto",
    out: Sequence[Any] | None = None,
    scratch: Scratch | None = None,
    stream: Any = None,
) -> tuple[Any, Any]:
    """Split an array in two.

    Args:
        values: A NumPy or device array.
        selector: An array of flags, or a function of one item that numba can compile.
        backend: 'auto', 'cuda' or 'cpu'.
        out: Where to write, in place of new arrays.
        scratch: A `Scratch` to use again.
        stream: A numba.cuda stream.

    Returns:
        The selected items and the rejected ones, each in input order.

    Example:
        >>> two_way(np.arange(5), np.array([0, 1, 0, 1, 0]))
        (array([1, 3]), array([0, 2, 4]))
    """
    (selected, rejected), _ = _run(checked(values, [selector], out, backend), scratch, stream)
    return selected, rejected


def three_way(
    values: Any,
    first_predicate: Callable[[Any], Any],
    second_predicate: Callable[[Any], Any],
    *,
    backend: str = "auto",
    out: Sequence[Any] | None = None,
    scratch: Scratch | None = None,
    stream: Any = None,
) -> tuple[Any, Any, Any]:
    """Split an array in three.

    Args:
        values: A NumPy or device array.
        first_predicate: A function of one item that numba can compile.
        second_predicate: Another, for the items that the first rejects.
        backend: 'auto', 'cuda' or 'cpu'.
        out: Where to write, in place of new arrays.
        scratch: A `Scratch` to use again.
        stream: A numba.cuda stream.

    Returns:
        The items that the first selects, the others that the second selects, and the rest.

    Example:
        >>> three_way(np.arange(5), lambda item: item < 1, lambda item: item > 2)
        (array([0]), array([3, 4]), array([1, 2]))
    """
    request = checked(values, [first_predicate, second_predicate], out, backend)
    (first, second, rest), _ = _run(request, scratch, stream)
    return first, second, rest


def _run(request: Request, scratch: Scratch | None, stream: Any) -> tuple[list[Any], list[int]]:
    if request.backend == "cpu":
        return cpu.run(request, scratch or Scratch())
    from driftkernels.partition import device

    return device.run(request, scratch or Scratch(), stream)
