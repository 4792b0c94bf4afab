"""Selectors as compiled code: `bin_of(memory, offset)` reads an item and says which bin it goes to."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.extending import intrinsic, register_jitable
from numba.np.numpy_support import as_dtype


class Predicate:
    """A function of one item. Two are equal if they would compile to the same code.

    Compiling freezes the variables that a function refers to, so their present values are part of what it is.
    """

    def __init__(self, function: Any) -> None:
        self.function = getattr(function, "py_func", function)
        if not inspect.isfunction(self.function):
            raise TypeError(f"the predicate {function!r} should be a plain Python function or a lambda")
        self._identity = _frozen(self.function)

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Predicate) and self._identity == other._identity


def _frozen(function: Any) -> tuple[Any, ...]:
    names = _names(function.__code__)
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [function.__globals__.get(name) for name in names]
    used += [vars(thing).get(name) for thing in used if inspect.ismodule(thing) for name in names]
    return function.__code__, _value((*used, function.__defaults__))


def _names(code: CodeType) -> list[str]:
    inner = [name for const in code.co_consts if isinstance(const, CodeType) for name in _names(const)]
    return [*code.co_names, *inner]


def _value(thing: Any) -> Any:
    if isinstance(thing, tuple):
        return tuple(map(_value, thing))
    if isinstance(thing, np.ndarray | np.generic):
        return thing.dtype, thing.shape, thing.tobytes()
    return thing if thing is None or callable(thing) else repr(thing)


@intrinsic
def item_in(typing: Any, memory: Any, offset: Any, dtype: Any) -> Any:
    """The item of type `dtype` that begins `offset` bytes into an array.

    A packed record comes as an aligned copy, since CUDA cannot read its fields where they are.
    """
    stored = as_dtype(dtype.dtype)
    aligned = _aligned(stored)
    packed = (aligned.itemsize, _leaves(aligned)) != (stored.itemsize, _leaves(stored))
    seen = numba.from_dtype(aligned) if packed else dtype.dtype

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(memory)(context, builder, arguments[0]).data
        start = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [arguments[1]])
        if packed:
            copy = cgutils.alloca_once(builder, context.get_data_type(seen))
            copy.align = 16
            for (source, size), (target, _) in zip(_leaves(stored), _leaves(aligned), strict=True):
                for byte in range(size):
                    value = builder.load(cgutils.gep(builder, start, source + byte))
                    builder.store(value, cgutils.gep(builder, copy, 0, target + byte))
            start = copy
        pointer = builder.bitcast(start, context.get_data_type(seen).as_pointer())
        return context.unpack_value(builder, seen, pointer, align=1)

    return seen(memory, types.int64, dtype), build


def _aligned(dtype: np.dtype) -> np.dtype:
    if dtype.subdtype:
        return np.dtype((_aligned(dtype.base), dtype.shape))
    return (
        np.dtype([(name, _aligned(dtype[name])) for name in dtype.names], align=True)
        if dtype.names
        else dtype
    )


def _leaves(dtype: Any, start: int = 0) -> list[tuple[int, int]]:
    """The offset and size of each number in an item."""
    if dtype.subdtype:
        parts = [(dtype.base, offset) for offset in range(0, dtype.itemsize, dtype.base.itemsize)]
    elif dtype.names:
        parts = [dtype.fields[name][:2] for name in dtype.names]
    else:
        return [(start, dtype.itemsize)]
    return [leaf for part, offset in parts for leaf in _leaves(part, start + offset)]


@intrinsic
def _from_half(typing: Any, bits: Any) -> Any:
    """The float32 with a float16's value, since numba has no float16 on the CPU."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not builder.module.triple.startswith("nvptx"):
            return context.compile_internal(builder, _widened, signature, arguments)
        shape = ir.FunctionType(ir.FloatType(), [ir.IntType(16)])
        return builder.asm(shape, "cvt.f32.f16 $0, $1;", "=f,h", arguments, False)

    return types.float32(types.uint16), build


def _widened(bits: Any) -> Any:
    shifted = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13
    infinite_or_nan = bits & 0x7C00 == 0x7C00
    return np.uint32(shifted | 0x7F800000 * infinite_or_nan).view(np.float32) * np.float32(2.0**112)


@register_jitable
def _unchanged(item: Any) -> Any:
    return item


def unsigned(size: int) -> np.dtype:
    return np.dtype(f"u{size}")


def classifier(dtype: np.dtype, predicates: tuple[Predicate, ...], jit: Callable[..., Any]) -> Any:
    """`bin_of` for items of `dtype`, or with no predicates for such flags. The rest's bin is the last."""
    if not predicates:
        bits = unsigned(dtype.itemsize)
        # A float's sign bit alone does not make it non-zero.
        counted = ~np.array(-0.0 if dtype.kind == "f" else 0, dtype).view(bits)[()]
        return jit(lambda memory, offset: 0 if item_in(memory, offset, bits) & counted else 1)

    stored, seen = (unsigned(2), _from_half) if dtype == np.float16 else (dtype, _unchanged)
    try:
        numba.from_dtype(stored)
    except (errors.NumbaError, NotImplementedError, ValueError):
        raise TypeError(f"a predicate cannot read items of type {dtype}; select them by flags") from None
    first, second = jit(predicates[0].function), jit(predicates[-1].function)
    if len(predicates) == 1:
        return jit(lambda memory, offset: 0 if first(seen(item_in(memory, offset, stored))) else 1)

    def bin_of(memory: Any, offset: int) -> int:
        item = seen(item_in(memory, offset, stored))
        return 0 if first(item) else 1 if second(item) else 2

    return jit(bin_of)


@contextlib.contextmanager
def explained(dtype: np.dtype, predicates: tuple[Predicate, ...]) -> Iterator[None]:
    """Turn a failure to compile into a message that names the predicates and the items' type."""
    try:
        yield
    except (errors.NumbaError, errors.UnsupportedBytecodeError) as error:
        names = " and ".join(predicate.function.__name__ for predicate in predicates)
        raise TypeError(
            f"numba cannot compile {names} for an item of type {dtype}. A predicate takes one item and "
            "returns true or false, and any helper that it calls needs numba.extending.register_jitable."
        ) from error
