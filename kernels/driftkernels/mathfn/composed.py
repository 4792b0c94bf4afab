"""Functions under test that take a few lines around a library call."""

import math
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np
from numba import uint64

from driftkernels.mathfn import exact
from driftkernels.mathfn.native import library
from driftkernels.portable import sincos_turn

Call = Callable[..., Any]


def remquo_quotient(symbol: str, dtype: str) -> Call:
    """The sign and the last three bits of remquo's quotient, which is all that C promises."""
    remainder, quotient = (library(symbol, "f:ffI", dtype, output) for output in (0, 1))

    def last_bits(x: float, y: float) -> float:
        if math.isnan(remainder(x, y)):
            return math.nan
        whole = quotient(x, y)
        return float(whole & 7 if whole >= 0 else -(-whole & 7))

    return last_bits


def nested_hypot(symbol: str, dtype: str, inverted: bool) -> Call:
    """A norm for the CPU, whose library has only hypot."""
    hypot, number = library(symbol, "f:ff", dtype), np.dtype(dtype).type

    def norm(a: float, b: float, c: float = 0.0, d: float = 0.0) -> float:
        # Unscaled, an inner hypot could overflow and so beat a NaN, or lose bits as a subnormal.
        scale = number(0.25 if abs(a) > 1 or abs(b) > 1 or abs(c) > 1 or abs(d) > 1 else 2.0**60)
        scaled = hypot(hypot(a * scale, b * scale), hypot(c * scale, d * scale))
        return scale / scaled if inverted else scaled / scale

    return norm


def of_turn(output: int) -> Call:
    """The engine's sine (0) or cosine (1). A float64 cannot hold all 64 bits, so the last 11 come apart."""

    def sine_or_cosine(turn: float, last_bits: float) -> float:
        return sincos_turn(uint64(turn * 2.0**64) | uint64(last_bits))[output]

    return sine_or_cosine


def exact_of_turn(output: int) -> Call:
    function = (exact.sinpi, exact.cospi)[output]
    return lambda turn, last_bits: function(gmpy2.mpfr(int(float(turn) * 2.0**64) | int(last_bits)) / 2**63)
