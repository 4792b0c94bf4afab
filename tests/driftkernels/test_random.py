import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.driftkernels.coalescence import reference

from driftkernels import random

PI = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0)
# Known answers published with Random123 (D. E. Shaw Research): input, 7 rounds, 10 rounds.
KNOWN = [
    ((0,) * 6, "5f6fb709 0d893f64 4f121f81 4f730a48", "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ((2**32 - 1,) * 6, "5207ddc2 45165e59 4d8ee751 8c52f662", "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (PI, "4dfccaba 190a87f0 c47362ba b6b5242a", "d16cfe09 94fdcceb 5001e420 24126ea1"),
]
both = numba.njit(lambda words: (random.philox(*words), random.philox10(*words)))
below = numba.njit(lambda bits, bound: random.below(bits, bound))


@pytest.mark.parametrize(("words", "seven", "ten"), KNOWN)
def test_philox_gives_its_published_vectors(words, seven, ten):
    expected = tuple(tuple(int(word, 16) for word in text.split()) for text in (seven, ten))
    assert both(words) == expected
    assert tuple(reference.philox(words[:4], words[4:], rounds) for rounds in (7, 10)) == expected


@given(st.integers(0, 2**64 - 1) | st.just(2**64 - 1), st.integers(0, 2**40) | st.just(2**40 - 1))
def test_below_is_the_exact_product(bits, bound):
    assert below(np.uint64(bits), np.uint64(bound)) == (bits >> 1) * bound >> 63
