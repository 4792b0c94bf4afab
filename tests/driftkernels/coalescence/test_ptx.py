"""The step of every scenario links, which needs no GPU."""

import re

import numpy as np
import pytest
from tests.driftkernels.coalescence.cases import CASES, DEMES, FIELD

from driftkernels.coalescence import scenarios
from driftkernels.coalescence.landscape import Clark2Dt, KernelMap, Noise, Normal
from driftkernels.coalescence.lineages import MOVER

pytest.importorskip("numba_cuda")
from tests.linking import linked

from driftkernels.coalescence import cuda

pytestmark = pytest.mark.extra("cuda")
MOVERS, PAIRS, TICK = np.zeros(1, MOVER), np.zeros((1, 2), np.uint64), np.uint64(0)
LANDSCAPES = {
    name: CASES[name][0]
    for name in ("matrix", "infinite", "infinite_clark", "noise", "normal_map", "clark_map")
} | {
    "noise_clark": Noise(Clark2Dt(1.0), FIELD),
    "oblong_map": KernelMap(DEMES, 1.0, Normal(1.0, 0.5), "infinite"),
    "matched_clark_map": KernelMap(DEMES, 1.0, Clark2Dt(1.0, 2.0, 0.5, 0.4, 0.3)),
    "normal_tiles": KernelMap(DEMES, 1.0, Normal(1.0), "tile"),
    "clark_tiles": KernelMap(DEMES, 1.0, Clark2Dt(1.0), "tile", reproduction=DEMES / 60),
}


@pytest.mark.parametrize("name", LANDSCAPES)
def test_the_step_compiles_with_no_float_that_the_cpu_would_not_match(name):
    tables = scenarios.tabulate(LANDSCAPES[name]).tables
    code = linked(cuda.advance_kernel, MOVERS, 1, tables, PAIRS, TICK, TICK, np.zeros(1, np.uint32), 1, 1, 0)
    assert not re.search(r"\.f32|\.approx", code)
    if name in ("matrix", "infinite", "noise"):
        assert not re.search(r"(add|sub|mul|div|fma|cvt)\S*\.f64", code)
    # ptxas may fuse a plain product into a sum, so only exact scalings by a power of two may be plain.
    assert all(re.search(r"0d\w{3}0{13};", line) for line in re.findall(r"mul\.f64.*", code))
