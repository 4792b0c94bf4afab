import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.driftkernels.search import reference

from driftkernels.search import Boxes, Index, Intersects, Nearest, Spheres, count_within, nearest, within

SIZES = st.sampled_from([0, 1, 2, 31, 33, 63, 64, 65, 255, 257, 511, 513, 1023, 1024, 1025, 3100])
SEEDS = st.integers(0, 2**32)


def on_line(*x):
    return np.column_stack([x, np.zeros(len(x))])


def random_case(layout, seed, items, queries, coarse, exclude_self):
    item_kind, query_kind, dimensions, dtype, period = layout
    rng = np.random.default_rng(seed)
    items, queries = (min(items, 300),) * 2 if exclude_self else (items, queries)
    items, plain_items = reference.random_shapes(rng, item_kind, items, dimensions, dtype, coarse)
    queries, plain_queries = reference.random_shapes(rng, query_kind, queries, dimensions, dtype, coarse)
    return items, queries, reference.distances(plain_items, plain_queries, period), plain_queries[2]


def check_intersects(backend, layout):
    @given(SEEDS, SIZES, st.integers(0, 140), st.booleans(), st.booleans())
    def check(seed, items, queries, coarse, exclude_self):
        items, queries, matrix, radii = random_case(layout, seed, items, queries, coarse, exclude_self)
        index = Index(items, period=layout[-1], backend=backend)
        rows = reference.touching(matrix, radii, exclude_self)
        reference.assert_found(index.query(Intersects(queries), exclude_self=exclude_self), rows, matrix)
        assert index.count(queries, exclude_self=exclude_self).tolist() == [len(row) for row in rows]

    check()


def check_nearest(backend, layout):
    @given(SEEDS, SIZES, st.integers(0, 140), st.booleans(), st.booleans(), st.sampled_from([1, 3, 12, 100]))
    def check(seed, items, queries, coarse, exclude_self, most):
        items, queries, matrix, _ = random_case(layout, seed, items, queries, coarse, exclude_self)
        k = np.random.default_rng(seed).integers(0, most + 1, len(queries))
        index = Index(items, period=layout[-1], backend=backend)
        found = index.query(Nearest(queries, k), exclude_self=exclude_self)
        reference.assert_found(found, reference.nearest(matrix, k, exclude_self), matrix)

    check()


@pytest.mark.parametrize(
    "layout",
    [
        ("points", "spheres", 2, "float64", None),
        ("points", "spheres", 3, "float32", None),
        ("boxes", "boxes", 2, "float32", [8, 0]),
        ("spheres", "spheres", 1, "float64", [4]),
        ("spheres", "boxes", 10, "float64", None),
    ],
    ids=str,
)
def test_intersections_equal_numpy(backend, layout):
    check_intersects(backend, layout)


@pytest.mark.parametrize(
    "layout",
    [
        ("points", "points", 2, "float64", None),
        ("points", "points", 3, "float32", None),
        ("boxes", "points", 10, "float64", [4] * 10),
        ("spheres", "boxes", 2, "float32", None),
    ],
    ids=str,
)
def test_nearest_equal_numpy(backend, layout):
    check_nearest(backend, layout)


@pytest.mark.gpu
@pytest.mark.parametrize("k", [1, 10, 32, 33])
@pytest.mark.parametrize("spread", ["random", "lattice", "heaps"])
def test_the_nearest_in_many_tiles_equal_the_cpus(spread, k):
    points = np.random.default_rng(k).random((30_001, 2), np.float32)
    lattice = np.float32(np.divmod(np.arange(len(points)), 512)).T
    points = {"random": points, "lattice": lattice, "heaps": np.round(9 * points)}[spread]
    found, wanted = (nearest(points, points, k, exclude_self=True, backend=each) for each in ("cuda", "cpu"))
    assert all(map(np.array_equal, found, wanted))


def test_the_cut_off_tightens(backend):
    assert nearest(on_line(1, 2), on_line(0), 1, backend=backend).indices.tolist() == [0]
    assert nearest(on_line(2, 1), on_line(0), 1, backend=backend).indices.tolist() == [1]


@pytest.mark.parametrize("query_type", [np.float32, np.float64])
def test_float64_is_never_narrowed(backend, query_type):
    query = on_line(0).astype(query_type)
    assert nearest(on_line(1 + 2e-9, 1 + 1e-9), query, 1, backend=backend).indices.tolist() == [1]
    found = within(on_line(6452399.0).astype(query_type), on_line(6452399.2), 0.1, backend=backend)
    assert found.offsets.tolist() == [0, 0]


def test_counts_pass_two_to_the_31(backend):
    points = np.ones((46_341, 3), np.float32)
    assert count_within(points, points, 0, backend=backend).sum() == 2_147_488_281


def test_the_scbi_stems(backend, data):
    stems = np.loadtxt(data / "scbi" / "stems.csv", delimiter=",", skiprows=1, usecols=(3, 4))
    found = nearest(stems, stems, 1, exclude_self=True, backend=backend)
    assert found.distances.mean() == pytest.approx(0.87865163760, abs=1e-11)
    assert count_within(stems, stems, 5.05, exclude_self=True, backend=backend).sum() == 2 * 660_050


def test_a_reported_distance_is_a_radius_that_just_holds_its_item(backend):
    points, queries = np.random.default_rng(1).random((2, 500, 3), np.float32)
    radii = nearest(points, queries, 1, backend=backend).distances
    assert (count_within(points, queries, radii, backend=backend) == 1).all()
    assert not count_within(points, queries, np.nextafter(radii, np.float32(0)), backend=backend).any()


def test_boxes_that_all_but_touch_do_not(backend):
    index = Index(Boxes(*np.float32([[[-1, -1]], [[0, 0]]])), period=[8, 0], backend=backend)
    assert index.count(Boxes(np.float32([[0, 0], [0, 1e-30]]), np.ones((2, 2), np.float32))).tolist() == [
        1,
        0,
    ]


def test_k_beyond_the_items_gives_them_all_however_they_are_sorted(backend):
    found = nearest(on_line(*range(3000, 0, -1)), on_line(0, 4000), 10**30, backend=backend)
    assert found.indices.tolist() == [*range(2999, -1, -1), *range(3000)]


def add_weights(query, item, distance, weights, totals):
    totals[query] = 0.5 * totals[query] + weights[item] + distance  # tells the order of the calls


@pytest.mark.parametrize("k", [None, 5])
def test_a_callback_gets_each_hit_in_order(backend, k):
    rng = np.random.default_rng(2)
    points, centres, weights = rng.random((1500, 2)), rng.random((70, 2)), rng.random(1500)
    index, predicates = Index(points, backend=backend), Nearest(centres, k) if k else Spheres(centres, 0.2)
    found, totals, expected = index.query(predicates), np.zeros(70), np.zeros(70)
    assert index.query(predicates, add_weights, arguments=(weights, totals)) is None
    for hit in zip(np.repeat(np.arange(70), np.diff(found.offsets)), *found[1:], strict=True):
        add_weights(*hit, weights, expected)
    np.testing.assert_array_equal(totals, expected)


def test_an_index_knows_its_bounds(backend):
    def bounds(shapes):
        return np.array(Index(shapes, backend=backend).bounds).tolist()

    assert bounds([[1, 5], [3, 2]]) == [[1, 2], [3, 5]]
    assert bounds(Spheres([[1, 5], [3, 2]], [1, 4])) == [[-1, -2], [7, 6]]
    assert bounds(Boxes([[1, 5], [3, 2]], [[9, 5], [4, 7]])) == [[1, 2], [9, 7]]
    assert bounds(np.empty((0, 1))) == [[np.inf], [-np.inf]]


@pytest.mark.parametrize(
    ("items", "predicates", "message"),
    [
        (on_line(1), lambda: Nearest(on_line(0), -1), "k is -1"),
        (on_line(1), lambda: Nearest(on_line(0), 1.5), "k has the type float64"),
        (on_line(1), lambda: Nearest(on_line(0), [1, 2]), r"k has the shape \(2,\)"),
        (on_line(1, np.nan), lambda: on_line(0), "items, row 1: nan is not finite"),
        (on_line(1), lambda: on_line(0, 0, np.inf), "queries, row 2: inf is not finite"),
        (np.float32([[1e19, 0]]), lambda: on_line(0), "the limit for float32"),
        (on_line(1), lambda: Spheres(on_line(0), -1), "radius, row 0: -1 is negative"),
        (on_line(1), lambda: Boxes(on_line(2), on_line(1)), "upper, row 0: 1.0 is below"),
        (on_line(1), lambda: np.zeros((1, 3)), "2 dimensions and the queries 3"),
        (np.zeros((1, 11)), lambda: on_line(0), r"shape \(1, 11\)"),
        (np.zeros(4), lambda: on_line(0), r"shape \(4,\)"),
        (np.zeros((1, 2), complex), lambda: on_line(0), "type complex128"),
    ],
)
def test_mistakes_are_named(backend, items, predicates, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Index(items, backend=backend).query(predicates())


def test_memory_does_not_grow_with_the_pairs():
    points = np.random.default_rng(3).random((20_000, 2))
    nearest(points[:2], points[:2], 1, backend="cpu")
    tracemalloc.start()
    nearest(points, points, 2, backend="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(points)


@pytest.mark.gpu
def test_device_arrays_stay_on_the_device():
    from driftkernels.gpu import cuda

    wide = np.random.default_rng(4).random((600, 4))
    on_device = cuda.to_device(wide)
    for search, extra, host_extra in (nearest, 3, 3), (within, on_device[::2, 3], wide[::2, 3]):
        found = search(on_device[:, :2], on_device[::2, 1:3], extra)
        expected = search(wide[:, :2], wide[::2, 1:3], host_extra, backend="cpu")
        for array, values in zip(found, expected, strict=True):
            np.testing.assert_array_equal(array.copy_to_host(), values)
    wide[6, 1] = np.nan
    with pytest.raises(ValueError, match="items, row 3: nan"):
        Index(cuda.to_device(wide)[::2, :2])
    with pytest.raises(TypeError, match="on the device"):
        Index(on_device, backend="cpu")
