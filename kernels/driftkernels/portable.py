"""Arithmetic that gives the same bits on the CPU and on CUDA.

CUDA fuses `a * b + c` unasked and the CPU does not, and their libraries' logarithms differ. So code on
the engine's path writes every product as `fma` or `product`, and takes its functions from here.
"""

import math
from fractions import Fraction
from typing import Any

from llvmlite import ir
from numba import float64, int64, types, uint32, uint64
from numba.extending import intrinsic, register_jitable

# Taylor coefficients, highest first, from exact fractions so that no library rounds them.
_LN2 = Fraction("0.6931471805599453094172321214581765680755")
_LOG2 = tuple(float(2 / _LN2 / (2 * k + 1)) for k in reversed(range(11)))
_EXP2 = tuple(float(_LN2**k / math.factorial(k)) for k in reversed(range(14)))
_SIN = tuple(float(Fraction((-1) ** k, math.factorial(2 * k + 1))) for k in reversed(range(9)))
_COS = tuple(float(Fraction((-1) ** k, math.factorial(2 * k))) for k in reversed(range(9)))
ROOT_HALF = 0x3FE6A09E667F3BCD  # the bits of sqrt(1/2)
_RADIANS_PER_STEP = math.tau / 2**64


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return float64(float64, float64, float64), lambda context, builder, signature, abc: builder.fma(*abc)


@intrinsic
def product(typing: Any, a: Any, b: Any) -> Any:
    """a * b, never fused into a later sum."""

    def lower(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        if not builder.module.triple.startswith("nvptx"):
            return builder.fmul(*factors)
        binary = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        return builder.asm(binary, "mul.rn.f64 $0, $1, $2;", "=d,d,d", factors, side_effect=False)

    return float64(float64, float64), lower


@intrinsic
def bits_of(typing: Any, value: Any) -> Any:
    return uint64(float64), lambda context, builder, signature, x: builder.bitcast(x[0], ir.IntType(64))


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    return float64(uint64), lambda context, builder, signature, x: builder.bitcast(x[0], ir.DoubleType())


@intrinsic
def leading_zeros(typing: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, x: builder.ctlz(x[0], ir.IntType(1)(0))


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    return uint64(uint64), lambda context, builder, signature, x: builder.cttz(x[0], ir.IntType(1)(0))


@intrinsic
def bit_length(typing: Any, word: Any) -> Any:
    """Of an unsigned number under 2**52."""

    def lower(context: Any, builder: Any, signature: Any, words: Any) -> Any:
        wide = ir.IntType(64)
        if builder.module.triple.startswith("nvptx"):
            length = builder.sub(words[0].type(word.bitwidth), builder.ctlz(words[0], ir.IntType(1)(0)))
            return builder.zext(length, wide)
        # Few vector units count zeros. This is the exponent of the number plus a half, as a double.
        large = builder.or_(builder.zext(words[0], wide), wide(1075 << 52))
        exact = builder.fsub(builder.bitcast(large, ir.DoubleType()), ir.DoubleType()(2.0**52 - 0.5))
        return builder.sub(builder.lshr(builder.bitcast(exact, wide), wide(52)), wide(1022))

    return uint64(word), lower


@intrinsic
def high_product(typing: Any, a: Any, b: Any) -> Any:
    """The upper 64 bits of a 128-bit product."""

    def lower(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        wide = ir.IntType(128)
        whole = builder.mul(*(builder.zext(factor, wide) for factor in factors))
        return builder.trunc(builder.lshr(whole, wide(64)), ir.IntType(64))

    return uint64(uint64, uint64), lower


@intrinsic
def long_product(typing: Any, a: Any, b: Any) -> Any:
    """The whole product of two 32-bit words."""

    def lower(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        word, wide = ir.IntType(32), ir.IntType(64)
        if builder.module.triple.startswith("nvptx"):  # NVVM would multiply in 64 bits
            binary = ir.FunctionType(wide, [word, word])
            return builder.asm(binary, "mul.wide.u32 $0, $1, $2;", "=l,r,r", factors, side_effect=False)
        return builder.mul(*(builder.zext(factor, wide) for factor in factors))

    return uint64(uint32, uint32), lower


@intrinsic
def wide_product(typing: Any, a: Any, b: Any) -> Any:
    """The upper and lower halves of the product of two 32-bit words."""

    def lower(context: Any, builder: Any, signature: Any, factors: Any) -> Any:
        word, wide = ir.IntType(32), ir.IntType(64)
        if builder.module.triple.startswith("nvptx"):  # NVVM would multiply in 64 bits
            halves = ir.FunctionType(ir.LiteralStructType([word, word]), [word, word])
            code = "{.reg .u64 whole; mul.wide.u32 whole, $2, $3; mov.b64 {$1, $0}, whole;}"
            pair = builder.asm(halves, code, "=r,=r,r,r", factors, side_effect=False)
            parts = [builder.extract_value(pair, half) for half in range(2)]
        else:
            whole = builder.mul(*(builder.zext(factor, wide) for factor in factors))
            parts = [builder.trunc(builder.lshr(whole, wide(32)), word), builder.trunc(whole, word)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(uint32, 2)(uint32, uint32), lower


@register_jitable
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    value = 0.0
    for coefficient in coefficients:
        value = fma(value, x, coefficient)
    return value


@register_jitable
def log2(x: float) -> float:
    """For finite x from 2**-1022 up. Within 4 ULP."""
    exponent = int64(bits_of(x) - uint64(ROOT_HALF)) >> 52
    near_one = from_bits(bits_of(x) - uint64(exponent << 52))
    ratio = (near_one - 1.0) / (near_one + 1.0)
    return fma(ratio, _polynomial(_LOG2, product(ratio, ratio)), float(exponent))


@register_jitable
def exp2(x: float) -> float:
    """For x from -1021 to 1023. Within 2 ULP."""
    whole = rounded(x)
    return product(_polynomial(_EXP2, x - float(whole)), from_bits(uint64(whole + 1023) << uint64(52)))


@register_jitable
def sincos_turn(bits: int) -> tuple[float, float]:
    """Sine and cosine of `bits` / 2**64 of a turn, for any uint64. Each is within 4 ULP."""
    quadrant = (uint64(bits) + uint64(1 << 61)) >> uint64(62)
    angle = product(float(int64(uint64(bits) - (quadrant << uint64(62)))), _RADIANS_PER_STEP)
    square = product(angle, angle)
    sine, cosine = product(angle, _polynomial(_SIN, square)), _polynomial(_COS, square)
    if quadrant & uint64(1):
        sine, cosine = cosine, -sine
    return (-sine, -cosine) if quadrant & uint64(2) else (sine, cosine)


@register_jitable
def rounded(x: float) -> int:
    """The nearest integer, with halves going up."""
    return int64(math.floor(x + 0.5))
