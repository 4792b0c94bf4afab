"""Atomics on integers, for CPU threads and CUDA alike. Indices count as if a contiguous array were flat."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the item that an intrinsic's first two arguments name."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _updating(operation: str, array: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = address(context, builder, signature, arguments)
        return builder.atomic_rmw(operation, item, arguments[2], "monotonic")

    return array.dtype(array, types.uint64, array.dtype), lower


@intrinsic
def atomic_add(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Returns what the item was."""
    return _updating("add", array)


@intrinsic
def atomic_max(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """For signed items. Returns what the item was."""
    return _updating("max", array)


@intrinsic
def compare_and_swap(typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Store `value` if the item is `expected`. Returns what the item was."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item = address(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(item, *arguments[2:], "monotonic"), 0)

    return array.dtype(array, types.uint64, array.dtype, array.dtype), lower
