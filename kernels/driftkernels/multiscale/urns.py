"""Random counts and weights, each from 64 bits, with the same result on every machine.

Counts rise steadily with their odds, so the same bits with nearly the same odds give nearly the same count.
That keeps two futures alike wherever their landscapes are. As in `driftkernels.portable`, every product is
written so that no compiler fuses it.
"""

import math

from numba import int64, uint64

from driftkernels.compiled import inlined
from driftkernels.portable import ROOT_HALF, bits_of, fma, from_bits, product, rounded
from driftkernels.random import mix, unit

ALL_BUT_NORMAL = 16  # the mean from which a count is drawn from a skewed normal distribution
LN_2, LOG2_E = 0.6931471805599453, 1.4426950408889634
# A centred sum of eight random bytes, times the first plus its cube times the second, has the first five
# moments of a standard normal variable.
LINEAR, CUBIC = 0.004681181842715197, 8.221878086246836e-10


@inlined
def bits_for(name: int, key: int) -> int:
    """A name's random bits under a key that is itself random. It is item `name` of a SplitMix sequence."""
    return mix(key + uint64(name) * uint64(0x9E3779B97F4A7C15))


@inlined
def ln(x: float) -> float:
    """To a relative 2e-9, in a third of the time of `portable.log2`."""
    exponent = int64(bits_of(x) - uint64(ROOT_HALF)) >> 52
    near_one = from_bits(bits_of(x) - uint64(exponent << 52))
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = product(ratio, ratio)
    fourth = product(square, square)
    series = fma(fma(fourth, 2 / 9, fma(square, 2 / 7, 2 / 5)), fourth, fma(square, 2 / 3, 2.0))
    return fma(ratio, series, product(float(exponent), LN_2))


@inlined
def exp(x: float) -> float:
    """To a relative 1e-8, for x up to 700. It is never so small that products with it are subnormal."""
    x = max(x, -300.0)
    whole = rounded(product(x, LOG2_E))
    rest = fma(float(whole), -LN_2, x)
    square = product(rest, rest)
    low = fma(fma(rest, 1 / 6, 1 / 2), square, 1.0 + rest)
    high = fma(fma(rest, 1 / 5040, 1 / 720), square, fma(rest, 1 / 120, 1 / 24))
    return product(fma(high, product(square, square), low), from_bits(uint64(whole + 1023) << uint64(52)))


@inlined
def normal(bits: int) -> float:
    """All but a standard normal variable, at the cost of a few additions."""
    bytes_ = uint64(0x00FF00FF00FF00FF)
    pairs = (bits & bytes_) + (bits >> uint64(8) & bytes_)
    centred = float(int64(pairs * uint64(0x0001000100010001) >> uint64(48)) - 1020)
    return product(centred, fma(product(centred, centred), CUBIC, LINEAR))


@inlined
def _all_but_normal(mean: float, variance: float, lean: float, most: int, bits: int) -> int:
    """A count with this mean and variance, and a third moment of `lean` times the variance."""
    z, skew = normal(bits), lean / 6
    # Rounding and the skew add to the variance.
    spread = math.sqrt(fma(-(skew + skew), skew, variance - 1 / 12))
    return min(most, max(0, rounded(fma(skew, fma(z, z, -1.0), fma(spread, z, mean)))))


@inlined
def binomial(draws: int, chance: float, bits: int) -> int:
    flipped = chance > 0.5
    rare = 1 - chance if flipped else chance
    mean = product(draws, rare)
    if mean > ALL_BUT_NORMAL:
        return _all_but_normal(
            product(draws, chance), product(mean, 1 - rare), 1 - chance - chance, draws, bits
        )
    count, left = 0, 1 - unit(bits) if flipped else unit(bits)
    if left > 1 - mean:
        term, odds = exp(product(draws, ln(1 - rare))), rare / (1 - rare)
        while left > term > 1e-12 and count < draws:
            left, count = left - term, count + 1
            term = product(term, product(draws - count + 1, odds) / count)
    return draws - count if flipped else count


@inlined
def hypergeometric(marked: int, draws: int, total: int, bits: int) -> int:
    """The marked ones among draws without replacement."""
    few, many = min(marked, total - marked), min(draws, total - draws)
    few, many = min(few, many), max(few, many)
    flipped, share = (2 * marked > total) != (2 * draws > total), many / max(total, 1)
    mean = product(few, share)
    if mean > ALL_BUT_NORMAL:
        variance = product(product(mean, 1 - share), (total - few) / (total - 1))
        lean = product(1 - share - share, (total - 2 * few) / (total - 2))
        count = _all_but_normal(mean, variance, lean, few, ~bits if flipped else bits)
    else:
        count, left, term = 0, 1 - unit(bits) if flipped else unit(bits), 1.0
        for drawn in range(few if left > 1 - mean else 0):
            term = product(term, 1 - many / (total - drawn))
        while left > term > 1e-30 and count < few:
            left, count = left - term, count + 1
            ratio = product((few - count + 1) / count, (many - count + 1) / (total - few - many + count))
            term = product(term, ratio)
    count = min(draws, total - draws) - count if 2 * marked > total else count
    return marked - count if 2 * draws > total else count


@inlined
def gamma(shape: float, bits: int) -> float:
    """Wilson and Hilferty's cube of a normal variable for shape + 1, times a power of a uniform one.

    It has the right mean, its variance is right to 0.1%, and it has no branch.
    """
    ninth = 1 / fma(9.0, shape, 9.0)
    root = max(fma(normal(mix(bits)), math.sqrt(ninth), 1 - ninth), 1e-3)
    scale = product(shape + 1, fma(product(ninth, ninth), ninth, 1.0))
    return product(product(product(root, root), product(root, scale)), exp(ln(unit(bits)) / shape))


@inlined
def family(draws: int, others: float, bits: int) -> int:
    """How many draws from Pólya's urn go to a colour of weight 1, beside others of this weight."""
    return binomial(draws, 1 - exp(ln(unit(bits)) / others), mix(bits))
