"""The two floating-point formats, and the values at which functions tend to go wrong."""

from typing import NamedTuple

import numpy as np


class Format(NamedTuple):
    width: int  # bits
    precision: int  # bits of the significand, with its leading one
    emin: int  # the least normal number is 2**emin
    emax: int


FORMATS = {"float32": Format(32, 24, -126, 127), "float64": Format(64, 53, -1022, 1023)}


def ordinal(value: np.floating) -> int:
    """A value's place among all bit patterns in numerical order: -0 is at -1 and +0 at 0."""
    magnitude = int(np.abs(value).view(f"i{value.itemsize}"))
    return -1 - magnitude if np.signbit(value) else magnitude


def special_values(dtype: str) -> np.ndarray:
    """42 values: zeros, subnormals, extremes, infinities, NaN, and the neighbours of notable numbers."""
    number, limits = np.dtype(dtype).type, np.finfo(dtype)

    def around(value: float) -> list[np.floating]:
        return [
            np.nextafter(number(value), number(0)),
            number(value),
            np.nextafter(number(value), limits.max),
        ]

    tiny, least_normal = limits.smallest_subnormal, limits.smallest_normal
    either_sign = [0, tiny, least_normal - tiny, least_normal, 0.5, *around(1), 2.5, limits.max, np.inf]
    integer_limits = [value for power in (31, 32, 63, 64) for value in around(2.0**power)]
    others = [np.nan, 2, -3, np.pi, 0.75 * np.sqrt(limits.max), np.sqrt(least_normal), -(2.0**31), -(2.0**63)]
    signed = np.array(either_sign, dtype)
    return np.concatenate([signed, -signed, np.array(integer_limits + others, dtype)])


def as_hex(values: np.ndarray) -> str:
    """Values as `float.fromhex` reads them, joined by semicolons. The sign of a NaN is kept."""
    words = []
    for value in np.atleast_1d(values):
        digits, _, exponent = float(abs(value)).hex().partition("p")
        word = f"{digits.rstrip('0').rstrip('.')}p{exponent}" if exponent else digits
        words.append("-" * int(np.signbit(value)) + word)
    return ";".join(words)
