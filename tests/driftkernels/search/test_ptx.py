import numpy as np
import pytest
from tests.driftkernels.search.test_search import add_weights

from driftkernels.search.launch import Launch
from driftkernels.search.metric import Layout

pytest.importorskip("numba_cuda")

from driftkernels.gpu import ptx
from driftkernels.search import cuda_kernels as kernels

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
        ptx(kernels.counter(within, LAUNCH), *problem, INDICES, 0),
        ptx(kernels.finder(nearest, LAUNCH, kernels.keep_nearest), *problem, 1, rows, 0),
    ):
        assert ".f64" not in code
        assert "ld.local" not in code
        assert "ld.shared" in code


def test_the_other_kernels_compile():
    layout = Layout("float64", 2, "spheres", "boxes", True, False)
    problem, rows = arguments(layout)
    weights = rows[2], rows[2]
    for kernel, *given in (
        (kernels.finder(layout, LAUNCH, kernels.store), *problem, 1, rows, 0),
        (kernels.finder(layout, LAUNCH, kernels.caller(add_weights)), *problem, 1, weights, 0),
        (kernels.replayer(add_weights), *rows, weights),
        (kernels.pack, *problem[:2], 0, 0, 1.0, np.zeros(1, np.int32)),
        (kernels.clear, *rows[1:]),
    ):
        assert "st.global" in ptx(kernel, *given)
