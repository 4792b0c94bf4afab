"""Inputs for a function: every value, random tuples, and the cross product of special values.

A batch has a row for each argument and a column for each tuple.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numba import float64, int64, uint64
from numba.extending import register_jitable

from driftkernels.mathfn.formats import FORMATS, Format, ordinal, special_values
from driftkernels.mathfn.function import ANY, Interval, holds
from driftkernels.mathfn.native import with_pattern
from driftkernels.random import hashed, unit

# The kinds of random tuple, which take turns. Random bits alone mostly overflow or change nothing.
RANDOM_BITS, LIKE_MAGNITUDE, ORDINARY, EVEN_OR_NEAR_ONE = range(4)


def ends(interval: Interval, dtype: str) -> np.ndarray:
    """The least and the greatest value of `dtype` in an interval."""
    with np.errstate(over="ignore"):
        low, high = np.array(interval[:2]).astype(dtype)
    low = np.nextafter(low, np.inf) if float(low) < interval.low else low
    high = np.nextafter(high, -np.inf) if float(high) > interval.high else high
    return np.array([low, high])


def ordinals(interval: Interval, dtype: str) -> tuple[int, int]:
    """The first and last `ordinal` in an interval. Those of the whole line include every NaN."""
    if interval[:2] == ANY[:2]:
        half = 1 << FORMATS[dtype].width - 1
        return -half, half - 1
    low, high = ends(interval, dtype)
    return ordinal(low), ordinal(high)


@register_jitable
def _at_ordinal(like: float, place: int, width: int) -> float:
    return with_pattern(like, place if place >= 0 else ~place | -1 << width - 1)


def sweep(item: int, batch: np.ndarray, first: int) -> None:
    """Consecutive float32 values, from the one whose ordinal is `first`."""
    batch[0, item] = _at_ordinal(batch[0, item], first + item, 32)


def draw(
    item: int, batch: np.ndarray, first: int, seed: int, form: Format, domain: np.ndarray, limits: np.ndarray
) -> None:
    """Random tuple number `first + item`, whatever the batch size. `limits` holds `ordinals` of `domain`."""
    index = first + item
    kind = index & 3
    shared = int64(hashed(uint64(index), uint64(4), uint64(seed))[0] >> uint64(48))
    shared_exponent = form.emin - form.precision + (shared * (form.emax - form.emin + form.precision) >> 16)
    for argument in range(batch.shape[0]):
        low, high, whole = domain[argument, 0], domain[argument, 1], domain[argument, 4]
        bits, more = hashed(uint64(index), uint64(argument), uint64(seed))
        sign, choice = 1.0 - 2 * float64(more & uint64(1)), int64(more >> uint64(48))
        if whole:  # as far as can carry the least number past the greatest
            low, high = max(low, -2.25 * form.emax), min(high, 2.25 * form.emax)
            value = float(int64(math.ceil(low - 1 + unit(bits) * (high - low + 1))))
        elif kind != EVEN_OR_NEAR_ONE:
            exponent = shared_exponent + (choice & 3) if kind == LIKE_MAGNITUDE else (choice * 22 >> 16) - 12
            value = sign * math.ldexp(1 + unit(bits), exponent)
        elif math.isfinite(high - low):
            value = low + unit(bits) * (high - low)
        else:
            value = sign * (1 + math.ldexp(unit(bits) - 0.5, 2 - (choice * form.precision >> 17)))
        batch[argument, item] = value
        if not whole and (kind == RANDOM_BITS or not low <= batch[argument, item] <= high):
            count = uint64(limits[argument, 1] - limits[argument, 0]) + uint64(1)  # 0 for all of float64
            place = limits[argument, 0] + int64(bits % count if count else bits)
            batch[argument, item] = _at_ordinal(batch[argument, item], place, form.width)


def inside(domain: Sequence[Interval], batch: np.ndarray) -> np.ndarray:
    """The tuples of a batch that lie in the domain."""
    with np.errstate(invalid="ignore"):  # signalling NaNs
        kept = [holds(np.array(interval), row) for interval, row in zip(domain, batch, strict=True)]
    return batch[:, np.all(kept, axis=0)]


def special_tuples(domain: Sequence[Interval], dtype: str, batch: int) -> Iterator[np.ndarray]:
    """The whole cross product of each argument's special values, in batches."""
    values = [_special_in(interval, dtype) for interval in domain]
    shape = [len(each) for each in values]
    for first in range(0, math.prod(shape), batch):
        digits = np.unravel_index(np.arange(first, min(first + batch, math.prod(shape))), shape)
        yield np.array([each[digit] for each, digit in zip(values, digits, strict=True)])


def _special_in(interval: Interval, dtype: str) -> np.ndarray:
    values = special_values(dtype)
    if interval != ANY:
        values = np.concatenate([values, ends(interval, dtype)])
    values = inside([interval], values[None])[0]
    return np.unique(np.trunc(values)) + 0 if interval.whole else values
