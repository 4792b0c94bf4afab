"""References of about 106 bits for the algebraic functions, fast enough to screen billions of results.

Each gives (high, low, exponent) for the number (high + low) * 2**exponent, so nothing overflows or turns
subnormal. Where `high` is zero, infinite or NaN, the other two mean nothing.
"""

import math

from numba.extending import register_jitable

from driftkernels.portable import fma, product

Wide = tuple[float, float, int]


@register_jitable
def two_sum(a: float, b: float) -> tuple[float, float]:
    if abs(a) < abs(b):
        a, b = b, a
    high = a + b
    return high, b - (high - a)


@register_jitable
def _corrected(guess: float, correction: float, exponent: int) -> Wide:
    if not 0 < abs(guess) < math.inf:
        return guess, 0.0, 0
    high, low = two_sum(guess, correction)
    return high, low, exponent


@register_jitable
def _root(high: float, low: float, exponent: int) -> Wide:
    guess = math.sqrt(high)
    return _corrected(guess, (fma(-guess, guess, high) + low) / (2 * guess), exponent)


@register_jitable
def _inverse(high: float, low: float, exponent: int) -> Wide:
    guess = 1 / high
    return _corrected(guess, fma(-guess, low, fma(-guess, high, 1.0)) / high, -exponent)


@register_jitable
def add(a: float, b: float) -> Wide:
    overflows = math.isinf(a + b)
    high, low = two_sum(a / 2, b / 2) if overflows else two_sum(a, b)
    return high, low, int(overflows)


@register_jitable
def add_rounding_down(a: float, b: float) -> Wide:
    """In that mode alone, x + -x is -0."""
    high, low, exponent = add(-a, -b)
    return -high, -low, exponent


@register_jitable
def sub(a: float, b: float) -> Wide:
    return add(a, -b)


@register_jitable
def sub_rounding_down(a: float, b: float) -> Wide:
    return add_rounding_down(a, -b)


@register_jitable
def fma32(a: float, b: float, c: float) -> Wide:
    """For float32 values only, whose product is exact in float64."""
    return add(a * b, c)


@register_jitable
def fma32_rounding_down(a: float, b: float, c: float) -> Wide:
    return add_rounding_down(a * b, c)


@register_jitable
def mul(a: float, b: float) -> Wide:
    (x, x_exponent), (y, y_exponent) = math.frexp(a), math.frexp(b)
    high = x * y
    return high, fma(x, y, -high), x_exponent + y_exponent


@register_jitable
def div(a: float, b: float) -> Wide:
    (x, x_exponent), (y, y_exponent) = math.frexp(a), math.frexp(b)
    guess = x / y
    return _corrected(guess, fma(-guess, y, x) / y, x_exponent - y_exponent)


@register_jitable
def rcp(a: float) -> Wide:
    return div(1.0, a)


@register_jitable
def sqrt(a: float) -> Wide:
    x, exponent = math.frexp(a)
    return _root(x * (1 + (exponent & 1)), 0.0, exponent >> 1)


@register_jitable
def rsqrt(a: float) -> Wide:
    return _inverse(*sqrt(a))


@register_jitable
def norm(a: float, b: float, c: float = 0.0, d: float = 0.0) -> Wide:
    if math.isinf(a) or math.isinf(b) or math.isinf(c) or math.isinf(d):
        return math.inf, 0.0, 0
    exponent = math.frexp(max(abs(a), abs(b), abs(c), abs(d)))[1]
    high = low = 0.0
    for value in (a, b, c, d):
        x = math.ldexp(value, -exponent)
        square = product(x, x)
        high, carry = two_sum(high, square)
        low += carry + fma(x, x, -square)
    return _root(high, low, exponent)


@register_jitable
def rnorm(a: float, b: float, c: float = 0.0, d: float = 0.0) -> Wide:
    return _inverse(*norm(a, b, c, d))
