"""Every form of partition against NumPy's boolean masks, byte for byte."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftkernels import threads, tuning
from driftkernels.partition import Scratch, layout, partition, three_way, trial, two_way

LINEAGE = np.dtype([("key", "u8"), ("level", "u8"), ("run", "u4"), ("index", "u4")], align=True)
PADDED = np.dtype([("key", "u1"), ("weight", "f8")], align=True)
PACKED = np.dtype([("tag", "u1"), ("key", "i2")])
TWELVE = np.dtype([("id", "i4"), ("key", "f8")])
LARGEST = np.dtype([("rest", "u1", (511,)), ("key", "u1")])
NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
RECORDS = [LINEAGE, PADDED, PACKED, TWELVE, LARGEST]


def raw(array):
    return array.view(f"V{array.dtype.itemsize}")


def same(found, expected):
    return len(found) == len(expected) and raw(found).tobytes() == raw(expected).tobytes()


def random_items(dtype, length, seed=0):
    """Random bits, so NaN payloads and padding too. Keys fall in all three of the predicates' bands."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    values = random.integers(0, 256, length * dtype.itemsize, np.uint8).view(dtype)
    if dtype.names or dtype.kind in "iuf":
        banded = random.random(length) < 0.7
        (values["key"] if dtype.names else values)[banded] = random.integers(0, 3 * trial.BAND, banded.sum())
    return values


def predicates_for(values):
    return (
        (trial.key_is_low, trial.key_is_not_high) if values.dtype.names else (trial.is_low, trial.is_not_high)
    )


def check_two_bins(values, selector, backend):
    with np.errstate(invalid="ignore"):
        mask = selector(values) if callable(selector) else selector != 0
    selected, rejected = two_way(values, selector, backend=backend)
    assert selected.dtype == rejected.dtype == values.dtype
    assert same(selected, raw(values)[mask]) and same(rejected, raw(values)[~mask])
    ordered, count = partition(values, selector, backend=backend)
    assert count == mask.sum()
    assert same(ordered, np.concatenate([raw(values)[mask], raw(values)[~mask][::-1]]))


def check_every_form(values, backend):
    first, second = predicates_for(values)
    check_two_bins(values, first, backend)
    check_two_bins(values, np.random.default_rng(len(values)).integers(0, 3, len(values), np.uint8), backend)
    with np.errstate(invalid="ignore"):
        masks = first(values), second(values) & ~first(values), ~second(values)
    for found, mask in zip(three_way(values, first, second, backend=backend), masks, strict=True):
        assert same(found, raw(values)[mask])


def test_the_rejected_are_reversed_at_the_back(backend):
    ordered, count = partition(np.arange(1, 9), lambda value: value % 2 == 0, backend=backend)
    assert (ordered.tolist(), count) == ([2, 4, 6, 8, 7, 5, 3, 1], 4)


def test_the_first_predicate_wins(backend):
    bins = three_way(
        np.arange(10), lambda value: value % 2 == 0, lambda value: value % 3 == 0, backend=backend
    )
    assert [found.tolist() for found in bins] == [[0, 2, 4, 6, 8], [3, 9], [1, 5, 7]]


@pytest.mark.parametrize("dtype", NUMBERS + RECORDS, ids=lambda dtype: np.dtype(dtype).str)
def test_every_type_around_every_boundary(dtype, backend):
    shape = layout.default(np.dtype(dtype).itemsize)
    warp, tile = 32 * shape["items_per_thread"], shape["block_size"] * shape["items_per_thread"]
    with tuning.trying("partition", {**shape, "chunk_kib": 1}):
        # 33 tiles are more than one look-back sees at a time.
        for edge in (1, 4, 32, warp, tile, 2 * tile, 33 * tile):
            for length in (edge - 1, edge, edge + 1):
                check_every_form(random_items(dtype, length, seed=length), backend)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "dtype", ["i1", "i2", "i4", "i8", PADDED, LINEAGE], ids=lambda dtype: np.dtype(dtype).str
)
def test_the_boundaries_of_the_tuned_tiles(dtype):
    size = np.dtype(dtype).itemsize
    keys = [f"{variant}/{size}" for variant in ("partition_flags", "two_way_predicate", "three_way")]
    shapes = [tuning.settings("partition", "cuda", key, layout.default(size)) for key in keys]
    for tile in {shape["block_size"] * shape["items_per_thread"] for shape in shapes}:
        for length in (tile - 1, tile, tile + 1, 65 * tile + 1):
            check_every_form(random_items(dtype, length), "cuda")


@pytest.mark.parametrize("dtype", ["i1", "f4", LINEAGE], ids=lambda dtype: np.dtype(dtype).str)
def test_any_length_share_and_number_of_threads(dtype, backend):
    @given(st.integers(0, 40_000), st.sampled_from([0, 0.01, 0.5, 0.99, 1]), st.integers(1, 5))
    def check(length, share, cores):
        flags = np.random.default_rng(length).random(length) < share
        with threads.limit(cores), tuning.trying("partition", {"chunk_kib": 1}):
            check_two_bins(random_items(dtype, length), flags, backend)
            check_every_form(random_items(dtype, length, seed=cores), backend)

    check()


@pytest.mark.parametrize("dtype", ["c16", "S5", "U3", "M8[s]", ">i4", "?"])
def test_flags_move_any_plain_data(dtype, backend):
    check_two_bins(random_items(dtype, 9_001), np.arange(9_001) % 3 == 0, backend)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", ">u2", "f2", "f4", ">f8"])
def test_any_non_zero_flag_selects(dtype, backend):
    dtype = np.dtype(dtype)
    one_bit_each = (1 << np.arange(8 * dtype.itemsize, dtype=np.uint64)).astype(f"u{dtype.itemsize}")
    flags = np.resize(np.r_[one_bit_each, np.zeros(3, one_bit_each.dtype)], 20_000).view(dtype)
    for items in "i1", "i4":
        check_two_bins(random_items(items, len(flags)), flags, backend)


def test_a_predicate_sees_the_value_of_every_float16(backend):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    exact = halves.astype(np.float64)
    bins = three_way(
        halves, lambda x: x != x, lambda x: -(2.0**-20) < x < 2.0**-14 or x > 65504, backend=backend
    )
    assert same(bins[0], halves[np.isnan(exact)])
    assert same(bins[1], halves[(exact > -(2.0**-20)) & (exact < 2.0**-14) | (exact == np.inf)])


def test_strided_and_read_only_input(backend):
    values = random_items(PADDED, 3_000)[::-3]
    values.flags.writeable = False
    check_two_bins(values, np.arange(2_000)[::2] % 3, backend)


def test_outputs_are_filled_no_further_than_their_counts(backend):
    scratch = Scratch()
    for length in (50_000, 7, 0, 90_000):
        values = random_items(LINEAGE, length)
        first, last = random_items(LINEAGE, length, seed=1), random_items(LINEAGE, length, seed=1)
        predicates, out = predicates_for(values), (first, None, last)
        low, middle, high = three_way(values, *predicates, out=out, scratch=scratch, backend=backend)
        assert middle is None
        assert same(first[: len(low)], values[values["key"] < 40]) and same(low, first[: len(low)])
        assert same(last[: len(high)], values[values["key"] >= 80])
        assert same(first[len(low) :], random_items(LINEAGE, length, seed=1)[len(low) :])


LIMIT = 3


def below_the_limit(value):
    return value < LIMIT


def test_a_predicate_follows_the_variables_that_it_uses(backend, monkeypatch):
    values = np.arange(10)
    assert partition(values, below_the_limit, backend=backend)[1] == 3
    monkeypatch.setitem(globals(), "LIMIT", 7)
    assert partition(values, below_the_limit, backend=backend)[1] == 7
    wanted = np.zeros(10, bool)
    for count in (1, 2):
        wanted[count] = True
        assert partition(values, lambda value: wanted[value], backend=backend)[1] == count


def test_a_predicate_is_asked_once_for_each_item():
    values = np.arange(300_000)
    ordered, count = partition(values, lambda _: np.random.random() < 0.5, backend="cpu")
    assert (np.diff(ordered[:count]) > 0).all() and (np.diff(ordered[count:]) < 0).all()
    assert np.array_equal(np.sort(ordered), values)


TEN = np.arange(10)
ODD = TEN % 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda **on: partition(TEN.reshape(2, 5), ODD, **on), ValueError, r"values has shape \(2, 5\)"),
        (lambda **on: partition(TEN, ODD[:9], **on), ValueError, r"flags has shape \(9,\).*\(10,\)"),
        (lambda **on: partition(TEN, True, **on), ValueError, r"flags has shape \(\)"),
        (lambda **on: partition(TEN, ODD.astype("U1"), **on), TypeError, "flags has type <U1"),
        (lambda **on: partition(TEN.astype(object), ODD, **on), TypeError, "values has type object"),
        (lambda **on: partition(TEN.astype("S513"), ODD, **on), TypeError, "1 to 512 bytes"),
        (lambda **on: partition(np.ma.array(TEN), ODD, **on), TypeError, "masked"),
        (lambda **on: partition(TEN.astype(">i4"), trial.is_low, **on), TypeError, "type >i4"),
        (lambda **on: partition(TEN, trial.key_is_low, **on), TypeError, "key_is_low.*int64"),
        (lambda **on: partition(TEN, lambda a, b: a < b, **on), TypeError, "takes one item"),
        (lambda **on: three_way(TEN, ODD, trial.is_low, **on), TypeError, "two functions"),
        (lambda **on: partition(TEN, ODD, out=TEN, **on), ValueError, "out overlaps values"),
        (lambda **on: partition(TEN, ODD, out=ODD, **on), ValueError, "out overlaps flags"),
        (lambda **on: partition(TEN[:4:-1], ODD[:5], out=TEN[1:6], **on), ValueError, "out overlaps values"),
        (
            lambda **on: two_way(TEN, ODD, out=[TEN.copy()] * 2, **on),
            ValueError,
            r"out\[0\] overlaps out\[1\]",
        ),
        (lambda **on: partition(TEN, ODD, out=np.empty(10), **on), TypeError, "out has type float64"),
        (lambda **on: partition(TEN, ODD, out=np.arange(9), **on), ValueError, "room for 9 .* 10"),
        (lambda **on: partition(TEN, ODD, out=np.arange(20)[::2], **on), ValueError, "contiguous"),
        (lambda **on: partition(TEN, ODD, out=list(TEN), **on), TypeError, "NumPy array"),
        (lambda **on: two_way(TEN, ODD, out=(None, np.arange(4)), **on), ValueError, r"out\[1\] .* 4 .* 5"),
        (lambda **on: two_way(TEN, ODD, out=(None,), **on), ValueError, "tuple of 2"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(call, error, message, backend):
    with pytest.raises(error, match=message):
        call(backend=backend)
    assert TEN.tolist() == list(range(10))
