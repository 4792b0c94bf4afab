"""MPFR's word on a function: references to screen with, and the confirmed error of one result."""

import math
from typing import Any, NamedTuple

import gmpy2
import numpy as np

from driftkernels.mathfn.formats import FORMATS, ordinal
from driftkernels.mathfn.function import Function, Rounding

MODES = {
    Rounding.NEAREST: gmpy2.RoundToNearest,
    Rounding.TOWARD_ZERO: gmpy2.RoundToZero,
    Rounding.UP: gmpy2.RoundUp,
    Rounding.DOWN: gmpy2.RoundDown,
}
PRECISION = 128
# Whether a sum is correctly rounded can turn on a term 2,100 binary places below the other.
PRECISION_FOR_EXACT_FUNCTIONS = 2304


class Error(NamedTuple):
    ulp: float  # from the exact value, in units of its last place
    steps: float  # representable numbers from the correctly rounded value


RIGHT, WRONG_IN_KIND = Error(0.0, 0.0), Error(math.inf, math.inf)


def exact_values(function: Function, inputs: np.ndarray) -> list[Any]:
    """The function's value for each column of `inputs`."""
    precision = PRECISION if function.bound else PRECISION_FOR_EXACT_FUNCTIONS
    with gmpy2.context(precision=precision, round=MODES[function.rounding]):
        return [gmpy2.mpfr(function.exact(*map(gmpy2.mpfr, values))) for values in inputs.T.tolist()]


def double_doubles(function: Function, inputs: np.ndarray) -> np.ndarray:
    """The exact values in three rows, as `double_double` gives them."""
    # Rounding the low part toward zero never makes a tie of what is not one.
    chopping = gmpy2.context(precision=53, round=gmpy2.RoundToZero)
    parts = []
    for value in exact_values(function, inputs):
        if gmpy2.is_regular(value):
            fraction = gmpy2.set_exp(value, 0)
            high = float(fraction)
            low = chopping.sub(fraction, high)
            parts.append((high, float(low) or gmpy2.sign(low) * math.ulp(0), gmpy2.get_exp(value)))
        else:
            parts.append((float(value), 0.0, 0))
    return np.ascontiguousarray(np.array(parts, np.float64).reshape(-1, 3).T)


def confirmed_errors(function: Function, inputs: np.ndarray, results: np.ndarray) -> list[Error]:
    """The error of each result. This shares no arithmetic with the screen, so each checks the other."""
    values = exact_values(function, inputs)
    with gmpy2.context(precision=PRECISION):
        return [_error(function, result, value) for result, value in zip(results, values, strict=True)]


def _error(function: Function, result: np.floating, exact: Any) -> Error:
    if math.isnan(result) or gmpy2.is_nan(exact):
        return RIGHT if math.isnan(result) and gmpy2.is_nan(exact) else WRONG_IN_KIND
    if gmpy2.is_infinite(exact):
        return RIGHT if float(result) == exact else WRONG_IN_KIND
    width, precision, emin, emax = FORMATS[function.dtype]
    narrowing = gmpy2.ieee(width)
    narrowing.round = MODES[function.rounding]
    rounded = type(result)(float(narrowing.plus(exact)))
    if result == 0 == rounded and function.signed_zero and np.signbit(result) != np.signbit(rounded):
        return WRONG_IN_KIND

    exponent = gmpy2.get_exp(exact) - 1 if exact else emin
    if result == rounded and (math.isinf(result) or exponent > emax):
        return RIGHT  # it overflows as it should
    # Infinity stands one step past the largest number.
    beyond = gmpy2.exp2(emax + 1)
    value = max(-beyond, min(gmpy2.mpfr(float(result)), beyond))
    ulp = float(abs(value - exact) * gmpy2.exp2(precision - 1 - max(emin, min(exponent, emax))))
    steps = abs(_place(result) - _place(rounded))
    return Error(ulp, max(float(steps), np.floor(ulp)) if exponent > emax else float(steps))


def _place(value: np.floating) -> int:
    return ordinal(value) + int(np.signbit(value))  # both zeros in one place
