"""Philox 4x32, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011), and draws from its bits.

numba widens 32-bit arithmetic to 64 bits, so results are cast back at once.
"""

from numba import uint32, uint64

from driftkernels.compiled import inlined
from driftkernels.portable import long_product, wide_product

Words = tuple[int, int, int, int]


@inlined
def _round(words: Words, k0: int, k1: int, number: int) -> Words:
    a, b, c, d = words
    left, right = wide_product(a, uint32(0xD2511F53)), wide_product(c, uint32(0xCD9E8D57))
    first, second = (
        uint32(uint32(k0) + uint32(number * 0x9E3779B9)),
        uint32(uint32(k1) + uint32(number * 0xBB67AE85)),
    )
    return uint32(right[0] ^ (b ^ first)), right[1], uint32(left[0] ^ (d ^ second)), left[1]


@inlined
def philox(c0: int, c1: int, c2: int, c3: int, k0: int, k1: int) -> Words:
    """Seven rounds, the fewest that pass BigCrush. The engine's events come from these."""
    # Written out, because LLVM makes SIMD code only of innermost loops.
    words = _round((uint32(c0), uint32(c1), uint32(c2), uint32(c3)), k0, k1, 0)
    words = _round(_round(_round(words, k0, k1, 1), k0, k1, 2), k0, k1, 3)
    return _round(_round(_round(words, k0, k1, 4), k0, k1, 5), k0, k1, 6)


@inlined
def philox10(c0: int, c1: int, c2: int, c3: int, k0: int, k1: int) -> Words:
    return _round(_round(_round(philox(c0, c1, c2, c3, k0, k1), k0, k1, 7), k0, k1, 8), k0, k1, 9)


@inlined
def high(word: int) -> int:
    return uint32(uint64(word) >> uint64(32))


@inlined
def joined(upper: int, lower: int) -> int:
    return uint64(uint32(upper)) << uint64(32) | uint64(uint32(lower))


@inlined
def hashed(first: int, second: int, key: int) -> tuple[int, int]:
    """`philox` on 64-bit words."""
    a, b, c, d = philox(uint32(first), high(first), uint32(second), high(second), uint32(key), high(key))
    return joined(b, a), joined(d, c)


@inlined
def chain(first: int, second: int) -> tuple[int, int]:
    """128 further random bits that follow from these."""
    return hashed(first, second, uint64(0x243F6A8885A308D3))


@inlined
def below(bits: int, bound: int) -> int:
    """A uniform integer under a `bound` of up to 2**40: the top 63 of 64 bits, as a fraction of it."""
    # In 32-bit pieces, because SIMD units have no wide 64-bit product.
    upper, lower = uint32(uint64(bits) >> uint64(33)), uint32(uint64(bits) >> uint64(1))
    large, small = high(bound), uint32(bound)
    middle = long_product(upper, small) + long_product(lower, large) + uint64(wide_product(lower, small)[0])
    return (long_product(upper, large) << uint64(1)) + (middle >> uint64(31))


@inlined
def unit(bits: int) -> float:
    """A uniform number in (0, 1]. It is exact, so fusing it into a later sum changes nothing."""
    return float((uint64(bits) >> uint64(11)) + uint64(1)) * 2.0**-53


@inlined
def mix(word: int) -> int:
    """A quick bijective scramble of 64 bits (Steele, Lea and Flood's SplitMix), for tables and digests."""
    word = uint64(word) + uint64(0x9E3779B97F4A7C15)
    word = (word ^ word >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> uint64(27)) * uint64(0x94D049BB133111EB)
    return word ^ word >> uint64(31)
