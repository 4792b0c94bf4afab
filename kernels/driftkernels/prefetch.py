"""Prefetches, which numba lacks on the CPU."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from driftkernels.atomics import address


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to load an item, so that many cache misses wait at once. An index out of range does no harm.

    The index counts as if a contiguous array were flat.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = builder.bitcast(address(context, builder, signature, arguments), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [item, word(0), word(3), word(1)])  # to read, into every level, as data

    return types.none(array, types.uint64), lower
