import numpy as np
import pytest
from tests.driftkernels.search.test_search import add_weights

from driftkernels.search.launch import Launch
from driftkernels.search.metric import Layout

pytest.importorskip("numba_cuda")

from tests.linking import OLDEST, linked

from driftkernels.search import cuda_kernels as kernels
from driftkernels.search.cuda_nearest import nearest_few

pytestmark = pytest.mark.extra("cuda")
LAUNCH = Launch(256, 8)
INDICES = np.zeros(1, np.int64)


def arguments(layout):
    table = np.zeros((2, 2), layout.dtype)
    return (table, table, (table[0, 0],) * 2 * layout.dimensions, False), (INDICES, INDICES, table[0])


def test_float32_kernels_stay_in_float32_and_in_registers():
    within, nearest = (
        Layout("float32", 3, "points", kind, False, kind == "points") for kind in ("spheres", "points")
    )
    problem, rows = arguments(within)
    for code in (
        linked(kernels.counter(within, LAUNCH), *problem, INDICES, 0, capabilities=OLDEST),
        linked(kernels.finder(nearest, LAUNCH, kernels.keep_nearest), *problem, 1, rows, 0),
        linked(nearest_few(nearest, LAUNCH), *problem, 1, rows, 0, capabilities=OLDEST),
    ):
        assert ".f64" not in code
        assert "ld.local" not in code
        assert "ld.shared" in code


def test_a_finder_with_a_callback_links():
    layout = Layout("float64", 2, "spheres", "boxes", True, False)
    problem, rows = arguments(layout)
    finder = kernels.finder(layout, LAUNCH, kernels.caller(add_weights))
    assert "st.global" in linked(finder, *problem, 1, (rows[2], rows[2]), 0, capabilities=OLDEST)
