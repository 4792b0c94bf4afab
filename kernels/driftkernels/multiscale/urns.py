"""Random counts and weights, each from 128 bits, with the same result on every machine.

Counts are found by inversion, so the same bits with nearly the same odds give nearly the same count. That
keeps two futures alike wherever their landscapes are.
"""

import math

import numpy as np

from driftkernels.compiled import cpu_helper
from driftkernels.multiscale.plane import LN_4, LOG2_E
from driftkernels.portable import exp2, log2, rounded, sincos_turn
from driftkernels.random import chain, unit

Bits = tuple[int, int]
ALL_BUT_NORMAL = 32  # the mean from which a count is
NEGLIGIBLE = 28  # nats below a weight of 1


@cpu_helper
def ln(x: float) -> float:
    return log2(x) / LOG2_E


@cpu_helper
def exp(x: float) -> float:
    return exp2(max(x * LOG2_E, -1000.0))


@cpu_helper
def _normal(bits: Bits) -> float:
    return math.sqrt(-LN_4 * log2(unit(bits[0]))) * sincos_turn(bits[1])[0]


@cpu_helper
def binomial(draws: int, chance: float, bits: Bits) -> int:
    flipped = chance > 0.5
    rare = 1 - chance if flipped else chance
    if draws * rare > ALL_BUT_NORMAL:
        spread = math.sqrt(draws * rare * (1 - rare))
        return min(draws, max(0, rounded(draws * chance + spread * _normal(bits))))
    count, left = 0, 1 - unit(bits[0]) if flipped else unit(bits[0])
    if left > 1 - draws * rare:
        term, odds = exp2(draws * log2(1 - rare)), rare / (1 - rare)
        while left > term > 0 and count < draws:
            left, count = left - term, count + 1
            term *= (draws - count + 1) * odds / count
    return draws - count if flipped else count


@cpu_helper
def hypergeometric(marked: int, draws: int, total: int, bits: Bits) -> int:
    """The marked ones among draws without replacement."""
    few, many = min(marked, total - marked), min(draws, total - draws)
    few, many = min(few, many), max(few, many)
    flipped = (2 * marked > total) != (2 * draws > total)
    if few * (many / total) > ALL_BUT_NORMAL:
        spread = math.sqrt(few * (many / total) * (1 - many / total) * (total - few) / (total - 1))
        count = min(few, max(0, rounded(few * (many / total) + (1 - 2 * flipped) * spread * _normal(bits))))
    else:
        count, left, term = 0, 1 - unit(bits[0]) if flipped else unit(bits[0]), 1.0
        for drawn in range(few):
            term *= 1 - many / (total - drawn)
        while left > term and count < few:
            left, count = left - term, count + 1
            term *= (few - count + 1) / count * (many - count + 1) / (total - few - many + count)
    count = min(draws, total - draws) - count if 2 * marked > total else count
    return marked - count if 2 * draws > total else count


@cpu_helper
def gamma(shape: float, bits: Bits) -> float:
    """By Marsaglia and Tsang's method for shape + 1, which seldom rejects, times a power of a uniform."""
    uniform = unit(bits[0])
    if 1 - uniform >= NEGLIGIBLE * shape:
        return 0.0
    middle = shape + 2 / 3
    while True:
        test, bits = unit(bits[1]), chain(*bits)
        normal = _normal(bits)
        root, bits = 1 + normal / math.sqrt(9 * middle), chain(*bits)
        cube, square = root * root * root, normal * normal
        if root > 0 and (
            test < 1 - 0.0331 * square * square or ln(test) < square / 2 + middle * (1 - cube + ln(cube))
        ):
            return middle * cube * exp(ln(uniform) / shape)


@cpu_helper
def family(draws: int, others: float, bits: Bits) -> int:
    """How many draws from Pólya's urn go to a colour of weight 1, beside others of this weight."""
    return binomial(draws, 1 - exp(ln(unit(bits[0])) / others), chain(*bits))


@cpu_helper
def with_room(values: np.ndarray, count: int) -> np.ndarray:
    if count <= len(values):
        return values
    larger = np.empty(2 * count, values.dtype)
    for at in range(len(values)):
        larger[at] = values[at]
    return larger
