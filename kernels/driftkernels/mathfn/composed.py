"""Functions under test that take a few lines around a library call."""

import math
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np
from numba.extending import register_jitable

from driftkernels.mathfn import exact, series
from driftkernels.mathfn.double_double import Wide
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


def of_turn(output: int) -> tuple[Call, Call, Call]:
    """The engine's sine (0) or cosine (1), then its references in MPFR and in double-double."""

    def engines(turn: float, last_bits: float) -> float:
        return sincos_turn(_word(turn, last_bits))[output]

    def true(turn: exact.Exact, last_bits: exact.Exact) -> exact.Exact:
        half_turns = gmpy2.mpfr(int(_word(float(turn), float(last_bits)))) / 2**63
        return exact.cospi(half_turns) if output else exact.sinpi(half_turns)

    def wide(turn: float, last_bits: float) -> Wide:
        return series.of_turn(_word(turn, last_bits), output)

    return engines, true, wide


@register_jitable
def _word(turn: float, last_bits: float) -> Any:
    """A float64 cannot hold all 64 bits of an angle, so the last 11 come apart."""
    return np.uint64(turn * 2.0**64) | np.uint64(last_bits)
