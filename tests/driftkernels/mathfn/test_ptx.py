"""Every function, reference and probe links, with no GPU."""

import inspect
import re

import numpy as np
import pytest

pytest.importorskip("numba_cuda")

from tests.linking import OLDEST, linked

from driftkernels import gpu
from driftkernels.mathfn import cuda_device, edges, equal_bits, measure, table
from driftkernels.mathfn.formats import FORMATS

pytestmark = pytest.mark.extra("cuda")


class Compiling(cuda_device.Cuda):
    """Links each kernel where the real device would launch it."""

    def __init__(self):
        self.lanes, self.batch, self.ptx = cuda_device.BLOCK, 1 << 22, {}

    def launch(self, kernel, *arguments):
        if (key := (kernel, gpu.typeof(arguments))) not in self.ptx:
            self.ptx[key] = linked(kernel, *arguments, capabilities=OLDEST)

    empty, put, get = staticmethod(np.zeros), staticmethod(np.ascontiguousarray), staticmethod(np.asarray)


def on_cuda(name, dtype):
    return [each for each in table.functions()[name] if (each.dtype, each.backend) == (dtype, "cuda")]


@pytest.mark.parametrize("dtype", FORMATS)
def test_generating_evaluating_and_screening(dtype, monkeypatch):
    monkeypatch.setattr(measure._Trial, "row", lambda trial: measure.unmeasured(trial.function))
    device = Compiling()
    for name in {"float32": ("sin", "fma"), "float64": ("add", "norm4d")}[dtype]:
        measure.measure(on_cuda(name, dtype), device, measure.Effort(True, 10, 10))
    assert sum("atom.shared.add" in text or "red.shared.add" in text for text in device.ptx.values()) == 1
    assert not any(".extern .func" in text for text in device.ptx.values())


@pytest.mark.parametrize("dtype", FORMATS)
def test_every_call_and_reference_in_the_table(dtype):
    """In one kernel, since hundreds of them would take a minute."""
    device, calls = Compiling(), {}
    for function in [each for name in table.functions() for each in on_cuda(name, dtype)]:
        calls[function.call, function.arity, "x"] = ""
        calls[function.wide, function.arity, "wide"] = "[0]" * (function.wide_parts == 3)
    names, lines = {}, ["def every(item, x, wide):"]
    for at, ((call, arity, array), part) in enumerate(calls.items()):
        if call:
            names[f"f{at}"] = device.compiled(call) if inspect.isfunction(call) else call
            lines.append(f"    a = {array}[{at}]; {array}[{at}] = f{at}({', '.join(['a'] * arity)}){part}")
    exec("\n".join(lines), names)
    device.loop(names["every"])(1, np.zeros(1, dtype), np.zeros(1))
    [text] = device.ptx.values()
    assert ".extern .func" not in text and re.search(r"add\.rz\.f", text)


def test_float32_operators_stay_in_float32():
    device = Compiling()
    for name in ("rcp", "div"):
        [function] = on_cuda(name, "float32")
        measure.errors_at(function, device, np.ones((function.arity, 1), "float32"))
    assert all(re.search(r"(rcp|div)\.rn\.f32", text) and ".f64" not in text for text in device.ptx.values())


@pytest.mark.parametrize("fastmath", [False, True])
@pytest.mark.parametrize("dtype", FORMATS)
def test_edge_cases(dtype, fastmath):
    device = Compiling()
    edges.check(dtype, "cuda", fastmath, device)
    probes, stress = device.ptx.values()
    assert ("cos.approx.ftz" in stress) == (fastmath and dtype == "float32")
    assert "mul.ftz" not in probes  # numba-cuda does not pass fastmath on to the linker


def test_the_probes_of_equal_bits():
    device = Compiling()
    for name in equal_bits.PROBES:
        equal_bits.outputs(name, device, np.zeros((3, 1), np.uint64))
    assert len(device.ptx) == len(equal_bits.PROBES)
