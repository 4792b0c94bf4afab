"""Comparing a batch of results with their wide references, on the device that computed them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import int64
from numba.extending import register_jitable

from driftkernels.mathfn.formats import Format
from driftkernels.mathfn.function import Rounding, holds
from driftkernels.mathfn.native import pattern_of

BINS_PER_ULP = 8
# Each bin's upper edge, which belongs to it: the first bin counts exact results.
BIN_EDGES = np.append(np.arange(16 * BINS_PER_ULP + 1) / BINS_PER_ULP, np.inf)
BINS = len(BIN_EDGES)
BEYOND_BOUND = BINS  # one more counter, after the histogram
COUNTERS = BINS + 1
COUNTER_ROWS = 64  # so that CPU threads never share a counter
BY_ULP, BY_STEPS = 0, 1  # the largest errors by the two measures can lie at different inputs

NEAREST, UP, DOWN = int(Rounding.NEAREST), int(Rounding.UP), int(Rounding.DOWN)


class Rules(NamedTuple):
    """How results are judged."""

    precision: int
    emin: int
    emax: int
    rounding: int
    signed_zero: int
    bound: int
    restricted: int  # 0 if every input counts

    @classmethod
    def of(cls, form: Format, *others: int) -> "Rules":
        return cls(form.precision, form.emin, form.emax, *map(int, others))


@register_jitable
def error(result: Any, high: float, low: float, exponent: int, rules: Rules) -> tuple[float, float]:
    """The error of a result in ULP and in whole steps, if the truth is (high + low) * 2**exponent."""
    if not math.isfinite(high) or math.isnan(result):
        right = result == high or (math.isnan(result) and math.isnan(high))
        return (0.0, 0.0) if right else (math.inf, math.inf)

    # From here on all is mirrored so that the truth is positive.
    negative = pattern_of(high) < 0
    same_sign = (pattern_of(result) < 0) == negative
    low = -low if negative else low
    fraction, power = math.frexp(abs(high))
    binade = exponent + power - 1 - (fraction == 0.5 and low < 0) if fraction else rules.emin
    clamped = max(rules.emin, min(binade, rules.emax))
    shift = rules.precision - 1 - clamped  # times 2**shift, a value is in ULP
    scale = max(-200, min(exponent + power + shift, 200))
    units, tail = math.ldexp(fraction, scale), math.ldexp(low, scale - power)
    if tail == 0 and low != 0:
        tail = math.copysign(1e-300, low)  # however small, it decides ties and directed rounding

    infinity = (2 * rules.emax + 1) << (rules.precision - 1)
    outward = rules.rounding == (DOWN if negative else UP)
    if binade > rules.emax:
        rounded = infinity if rules.rounding == NEAREST or outward else infinity - 1
    else:
        whole = int64(units) - (units == int64(units) and tail < 0)
        if rules.rounding == NEAREST:
            past_half = (units - whole - 0.5) + tail
            whole += past_half > 0 or (past_half == 0 and whole & 1 == 1)
        elif outward:
            whole += (units - whole) + tail > 0
        rounded = ((clamped - rules.emin) << (rules.precision - 1)) + whole

    place = pattern_of(abs(result))
    if place == 0 == rounded and rules.signed_zero and not same_sign:
        return math.inf, math.inf
    if place == rounded and same_sign and (place == infinity or binade > rules.emax):
        return 0.0, 0.0
    if place == infinity:  # it stands one step past the largest number
        value = math.ldexp(1.0, rules.emax + 1 + shift)
    else:
        value = math.ldexp(np.float64(abs(result)), shift)
    ulp = abs(((value if same_sign else -value) - units) - tail)
    steps = float(abs(place - rounded)) if same_sign else float(place) + float(rounded)
    return ulp, max(steps, float(int64(min(ulp, 1e18)))) if binade > rules.emax else steps


def lane_screen(count: Callable[..., None]) -> Callable[..., None]:
    """The work of one lane (a thread), given the device's way to `count(counters, index)`."""

    def screen(
        lane: int,
        items: tuple[int, int, int],
        counters: np.ndarray,
        batch: tuple[np.ndarray, np.ndarray, np.ndarray],
        domain: np.ndarray,
        rules: Rules,
        scores: np.ndarray,
        witnesses: np.ndarray,
    ) -> None:
        inputs, results, wide = batch
        arity = inputs.shape[0]
        worst_ulp, worst_steps = scores[BY_ULP, lane], scores[BY_STEPS, lane]
        at_ulp = at_steps = -1
        for item in range(*items):
            inside = True
            for argument in range(arity * rules.restricted):
                inside &= holds(domain[argument], inputs[argument, item])
            if not inside:
                continue
            low, exponent = (wide[1, item], int64(wide[2, item])) if wide.shape[0] == 3 else (0.0, 0)
            ulp, steps = error(results[0, item], wide[0, item], low, exponent, rules)
            count(counters, int64(math.ceil(min(ulp * BINS_PER_ULP, BINS - 1.0))))
            if steps > rules.bound:
                count(counters, BEYOND_BOUND)
            steps += min(ulp, 99.0) / 100  # among equals, the error that is least in doubt
            if ulp > worst_ulp:
                worst_ulp, at_ulp = ulp, item
            if steps > worst_steps:
                worst_steps, at_steps = steps, item

        for measure, score, item in ((BY_ULP, worst_ulp, at_ulp), (BY_STEPS, worst_steps, at_steps)):
            if item >= 0:
                scores[measure, lane] = score
                witnesses[measure, lane, arity] = results[0, item]
                for argument in range(arity):
                    witnesses[measure, lane, argument] = inputs[argument, item]

    return screen
