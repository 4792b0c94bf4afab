"""What there is to know about a function in order to measure it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from driftkernels.backend import Backend


class Rounding(IntEnum):
    NEAREST = 0
    TOWARD_ZERO = 1
    UP = 2
    DOWN = 3


class Interval(NamedTuple):
    """The values of one argument for which a bound is promised. Only the whole line includes NaN."""

    low: float = -math.inf
    high: float = math.inf
    gap_low: float = 0.0  # what lies strictly between these two is left out
    gap_high: float = 0.0
    whole: bool = False  # an integer argument, carried in a float

    def within(self, other: "Interval") -> "Interval":
        return (
            self
            if self.whole
            else self._replace(low=max(self.low, other.low), high=min(self.high, other.high))
        )


ANY = Interval()


@register_jitable
def holds(interval: np.ndarray, x: Any) -> Any:
    """Whether an `Interval`, as a row of numbers, holds x, which in plain Python may be an array."""
    whole_line = (interval[0] == -math.inf) & (interval[1] == math.inf)
    between = (interval[0] <= x) & (x <= interval[1]) & ((x <= interval[2]) | (interval[3] <= x))
    return between | (whole_line & (x != x))


@dataclass(frozen=True)
class Function:
    """One result of one function, in one width and on one back end."""

    name: str
    dtype: str
    backend: Backend
    domain: tuple[Interval, ...]  # one for each argument
    call: Any  # a Python function that numba can compile, or a `native` one
    exact: Callable[..., Any]  # of MPFR numbers
    bound: int  # whole steps from the correctly rounded result
    bound_source: str
    wide: Any = None  # like `call`, but of float64s and much more accurate; without it MPFR screens
    wide_parts: int = 1  # 3 if `wide` gives a double-double
    rounding: Rounding = Rounding.NEAREST
    signed_zero: bool = True  # False where nothing defines the sign of a zero result

    @property
    def arity(self) -> int:
        return len(self.domain)
