"""Calls to libm, libdevice and single PTX instructions, with nothing of numba's in between."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


@functools.cache
def library(symbol: str, prototype: str, dtype: str, output: int = 0) -> Any:
    """A library function as a function from numbers of `dtype` to one of its results.

    `prototype` is like "f:fI": the result, then the parameters. f is `dtype`, i and l are integers of 32
    and 64 bits, v is void, and a capital is a pointer to a further result. `output` counts the results.
    """

    returned, parameters = prototype.split(":")

    def emit(builder: Any, real: Any, values: list[Any]) -> Any:
        kinds = {"f": real, "i": ir.IntType(32), "l": ir.IntType(64), "v": ir.VoidType()}
        given = [
            value if letter == "f" else builder.fptosi(value, kinds[letter])
            for letter, value in zip(parameters, values, strict=False)
        ]
        slots = [cgutils.alloca_once(builder, kinds[letter.lower()]) for letter in parameters[len(values) :]]
        declared = ir.FunctionType(kinds[returned], [argument.type for argument in given + slots])
        call = builder.call(cgutils.get_or_insert_function(builder.module, declared, symbol), given + slots)
        return ([call] * (returned != "v") + [builder.load(slot) for slot in slots])[output]

    results = returned.strip("v") + "".join(filter(str.isupper, parameters)).lower()
    result = {"f": dtype, "i": "int32", "l": "int64"}[results[output]]
    return _numeric(f"{symbol}_{output}", dtype, result, emit)


@functools.cache
def instruction(name: str) -> Any:
    """A float32 PTX instruction such as `rcp.approx.f32`."""

    def emit(builder: Any, real: Any, values: list[Any]) -> Any:
        operands = ", ".join(f"${place}" for place in range(len(values) + 1))
        declared = ir.FunctionType(real, [real] * len(values))
        return builder.asm(declared, f"{name} {operands};", "=f" + ",f" * len(values), values, False)

    return _numeric(name.replace(".", "_"), "float32", "float32", emit)


def _numeric(name: str, dtype: str, result: str, emit: Callable[[Any, Any, list[Any]], Any]) -> Any:
    def typed(typing_context: Any, *arguments: Any) -> Any:
        number = getattr(types, dtype)

        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            return emit(builder, context.get_value_type(number), cgutils.unpack_tuple(builder, packed[0]))

        return getattr(types, result)(types.StarArgTuple.from_types([number] * len(arguments))), generate

    typed.__name__ = name  # the compile cache knows an intrinsic by its name alone
    return intrinsic(typed)


@intrinsic
def pattern_of(typing_context: Any, value: Any) -> Any:
    """The bits of a float of either width, as an int64 that is negative if the sign bit is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sext(builder.bitcast(arguments[0], ir.IntType(value.bitwidth)), ir.IntType(64))

    return types.int64(value), generate


@intrinsic
def with_pattern(typing_context: Any, like: Any, pattern: Any) -> Any:
    """The float of the same width as `like` that has the low bits of `pattern`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(builder.trunc(arguments[1], ir.IntType(like.bitwidth)), arguments[0].type)

    return like(like, types.int64), generate
