import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.driftkernels.mathfn.drawing import random_tuples

from driftkernels.mathfn import inputs
from driftkernels.mathfn.device import device_for
from driftkernels.mathfn.formats import FORMATS, as_hex, special_values
from driftkernels.mathfn.function import ANY, Interval
from driftkernels.mathfn.table import INT


@pytest.mark.parametrize("dtype", FORMATS)
def test_the_cross_product_is_whole_in_any_batch_size(dtype):
    assert len({value.tobytes() for value in special_values(dtype)}) == 42
    tuples = np.hstack(list(inputs.special_tuples([ANY] * 3, dtype, 1000)))
    assert len({column.tobytes() for column in tuples.T}) == tuples.shape[1] == 42**3


def test_the_sweep_runs_through_the_bit_patterns_in_order(backend):
    device, (first, last) = device_for(backend), inputs.ordinals(ANY, "float32")
    found = []
    for start in (first, -2, last - 3):
        batch = device.empty((1, 4), "float32")
        device.loop(inputs.sweep)(4, batch, start)
        found.append(device.get(batch)[0].view("u4").tolist())
    assert found == [
        [0xFFFFFFFF, 0xFFFFFFFE, 0xFFFFFFFD, 0xFFFFFFFC],
        [0x80000001, 0x80000000, 0, 1],
        [0x7FFFFFFC, 0x7FFFFFFD, 0x7FFFFFFE, 0x7FFFFFFF],
    ]


@pytest.mark.parametrize("dtype", FORMATS)
def test_random_tuples_follow_from_the_seed_and_their_number_alone(dtype, backend):
    whole = random_tuples([ANY, ANY], dtype, 1000, backend=backend)
    assert whole[:, 333:].tobytes() == random_tuples([ANY, ANY], dtype, 667, 333, backend=backend).tobytes()
    assert (whole != random_tuples([ANY, ANY], dtype, 1000, seed=1, backend=backend)).mean() > 0.9


@pytest.mark.parametrize("dtype", FORMATS)
def test_random_tuples_reach_what_matters(dtype, backend):
    tuples, limits = np.abs(random_tuples([ANY] * 4, dtype, 100_000, backend=backend)), np.finfo(dtype)
    with np.errstate(all="ignore"):
        alike = tuples.max(axis=0) / 16 <= tuples.min(axis=0)
        assert (alike & (tuples[0] > np.sqrt(limits.max))).mean() > 0.03
        assert (alike & (tuples[0] < limits.smallest_normal)).mean() > 0.003
        assert ((tuples[0] > 0.1) & (tuples[0] < 100)).mean() > 0.2
        assert (np.abs(tuples[0] - 1) < 1e-3).mean() > 0.01
    assert np.isnan(tuples).any()


@given(st.lists(st.floats(-3e38, 3e38), min_size=2, max_size=2), st.sampled_from(list(FORMATS)))
def test_random_tuples_stay_in_their_range(ends, dtype):
    low, high = sorted(ends)
    interval = Interval(low, high + abs(high) * 1e-6 + 1e-44)
    real, whole = random_tuples([interval, INT], dtype, 200).astype(float)
    assert ((interval.low <= real) & (real <= interval.high)).all()
    assert (whole == np.trunc(whole)).all() and whole.min() < -100 and whole.max() > 100


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=4))
def test_hex_is_read_back_exactly(values):
    words = as_hex(np.array(values)).split(";")
    assert [float.fromhex(word).hex() for word in words] == [value.hex() for value in values]
