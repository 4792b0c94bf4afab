"""Exponentials, logarithms and sines of half turns in double-double, good to 70 bits or more.

They screen float64 results on the device, and give numbers as `double_double` does.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import gmpy2
import numpy as np
from numba import int64, uint64
from numba.extending import register_jitable

from driftkernels.mathfn.double_double import Wide, div, two_sum
from driftkernels.portable import fma, product, rounded

Pair = tuple[float, float]


def _split(value: Any) -> Pair:
    return float(value), float(value - float(value))


def _series(term: Callable[[int], Any], orders: Iterable[int]) -> np.ndarray:
    return np.array([_split(term(order)) for order in orders][::-1])


with gmpy2.context(precision=128):
    _ln2, _pi = gmpy2.const_log2(), gmpy2.const_pi()
    ONE, LN2, LOG10_2 = (1.0, 0.0), _split(_ln2), _split(gmpy2.log10(2))
    LOG2_E, LOG2_10 = _split(1 / _ln2), _split(gmpy2.log2(10))
    EXP2 = _series(lambda k: _ln2**k / math.factorial(k), range(18))
    LOG2 = _series(lambda k: 2 / _ln2 / (2 * k + 1), range(15))
    SINPI = _series(lambda k: (-1) ** k * _pi ** (2 * k + 1) / math.factorial(2 * k + 1), range(12))
    COSPI = _series(lambda k: (-1) ** k * _pi ** (2 * k) / math.factorial(2 * k), range(12))


@register_jitable
def _plus(a: Pair, b: Pair) -> Pair:
    high, low = two_sum(a[0], b[0])
    return two_sum(high, low + a[1] + b[1])


@register_jitable
def _times(a: Pair, b: Pair) -> Pair:
    high = product(a[0], b[0])
    return two_sum(high, fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -high))))


@register_jitable
def _polynomial(coefficients: np.ndarray, x: Pair) -> Pair:
    value = 0.0, 0.0
    for order in range(len(coefficients)):
        value = _plus(_times(value, x), (coefficients[order, 0], coefficients[order, 1]))
    return value


@register_jitable
def _power(x: float, log2_of_base: Pair) -> Wide:
    if not math.isfinite(x):
        return 0.0 if x < 0 else x, 0.0, 0
    doublings = _times((max(-1e4, min(x, 1e4)), 0.0), log2_of_base)
    whole = rounded(doublings[0])
    high, low = _polynomial(EXP2, _plus(doublings, (float(-whole), 0.0)))
    return high, low, whole


@register_jitable
def _logarithm(x: float, log_of_2: Pair) -> Wide:
    if not 0 < x < math.inf:
        return -math.inf if x == 0 else math.nan if x < 0 else x, 0.0, 0
    fraction, exponent = math.frexp(x)
    near_one, whole = (2 * fraction, exponent - 1.0) if fraction < 0.7 else (fraction, float(exponent))
    # (m - 1) / (m + 1), whose divisor needs two parts.
    divisor, excess = two_sum(near_one, 1.0)
    high, low, scale = div(near_one - 1, divisor)
    ratio = _times((math.ldexp(high, scale), math.ldexp(low, scale)), (1.0, -excess / divisor))
    doublings = _plus(_times(ratio, _polynomial(LOG2, _times(ratio, ratio))), (whole, 0.0))
    high, low = _times(doublings, log_of_2)
    return high, low, 0


@register_jitable
def _sine(quarters: int, rest: Pair, exponent: int) -> Wide:
    """The sine of whole quarter turns and rest * 2**exponent half turns (a quarter of one at most)."""
    square = _times(rest, rest)
    square = math.ldexp(square[0], 2 * exponent), math.ldexp(square[1], 2 * exponent)
    high, low = _polynomial(COSPI, square) if quarters & 1 else _times(rest, _polynomial(SINPI, square))
    sign = 1 - (quarters & 2)
    return sign * high, sign * low, 0 if quarters & 1 else exponent


@register_jitable
def _of_half_turns(x: float, ahead: int, zero: float) -> Wide:
    if not math.isfinite(x):
        return math.nan, 0.0, 0
    x = x if abs(x) < 2.0**53 else 0.0  # all the larger ones are even
    quarters = (int64(math.floor(4 * x)) + 1) >> 1
    fraction, exponent = math.frexp(x - quarters / 2)
    high, low, scale = _sine(quarters + ahead, (fraction, 0.0), int64(exponent))
    return high if high else zero, low, scale


@register_jitable
def of_turn(bits: int, ahead: int) -> Wide:
    """The sine of `bits` / 2**64 of a turn and `ahead` quarter turns."""
    quarters = (bits + uint64(1 << 61)) >> uint64(62)
    rest = int64(bits - (quarters << uint64(62)))
    return _sine(int64(quarters) + ahead, (float(rest), float(rest - int64(float(rest)))), -63)


def sinpi(x: float) -> Wide:
    return _of_half_turns(x, 0, x * 0)


def cospi(x: float) -> Wide:
    return _of_half_turns(x, 1, 0.0)


def exp(x: float) -> Wide:
    return _power(x, LOG2_E)


def exp2(x: float) -> Wide:
    return _power(x, ONE)


def exp10(x: float) -> Wide:
    return _power(x, LOG2_10)


def log(x: float) -> Wide:
    return _logarithm(x, LN2)


def log2(x: float) -> Wide:
    return _logarithm(x, ONE)


def log10(x: float) -> Wide:
    return _logarithm(x, LOG10_2)
