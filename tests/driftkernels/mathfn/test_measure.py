"""Right functions pass, planted faults are found, and the maxima are those known for CUDA."""

import dataclasses
import math

import numpy as np
import pytest

from driftkernels.mathfn import double_double, table
from driftkernels.mathfn.device import Cpu, device_for
from driftkernels.mathfn.formats import FORMATS
from driftkernels.mathfn.function import Interval
from driftkernels.mathfn.measure import Effort, errors_at, measure
from driftkernels.mathfn.screen import BIN_EDGES

BRIEF = Effort(exhaustive=False, samples=20_000, mpfr_samples=1000)
EVERY_VALUE = dataclasses.replace(BRIEF, exhaustive=True)


def entries(name, dtype, backend):
    return [each for each in table.functions()[name] if (each.dtype, each.backend) == (dtype, backend)]


def planted(name, dtype, backend, effort=BRIEF, **changes):
    [function] = entries(name, dtype, backend)
    return measure([dataclasses.replace(function, **changes)], device_for(backend), effort)


@pytest.mark.parametrize("name", [name for name in table.functions() if entries(name, "float32", "cpu")])
def test_libm_passes(name):
    """libm is independent of the references, so this tests them at every special value too."""
    row = measure(entries(name, "float32", "cpu"), device_for("cpu"), BRIEF)
    assert (row.verdict, row.beyond_bound) == ("pass", 0), row.note
    assert row.histogram.sum() > BRIEF.samples / 2 and row.max_ulp < row.bound + 0.51


@pytest.mark.parametrize("name", [name for name in table.functions() if name.startswith("portable_")])
def test_portable_functions_keep_their_bounds(name, backend):
    row = measure(entries(name, "float64", backend), device_for(backend), BRIEF)
    assert row.verdict == "pass" and 0.5 < row.max_ulp <= row.bound, row.note


WRONG_AT = np.float32(float.fromhex("0x1.fffff6p+127"))


def root_with_one_fault(x):
    root = math.sqrt(x)
    return root * np.float32(1 + 2**-23) if x == WRONG_AT else root


def test_one_wrong_result_in_the_last_batch_is_found(backend):
    # The CPU would need minutes for them all, so it takes the greatest million, whose last batch is partial.
    span = Interval(float.fromhex("0x1.e17b82p+127"), math.inf) if backend == "cpu" else Interval()
    effort = dataclasses.replace(EVERY_VALUE, span=span)
    row = planted("sqrt", "float32", backend, effort, call=root_with_one_fault)
    assert row.inputs == row.histogram.sum() - row.special_inputs == (10**6 if backend == "cpu" else 2**32)
    assert (row.verdict, row.beyond_bound, row.worst_input) == ("fail", 1, "0x1.fffff6p+127")
    assert row.max_steps == 2 and "MPFR gives 18446741324930" in row.note


def root_without_minus_zero(x):
    return math.sqrt(x) + 0.0


@pytest.mark.parametrize("dtype", FORMATS)
def test_a_wrong_sign_of_zero_is_found(dtype, backend):
    row = planted("sqrt", dtype, backend, call=root_without_minus_zero)
    assert (row.verdict, row.max_ulp, row.worst_input, row.worst_result) == (
        "fail",
        math.inf,
        "-0x0p+0",
        "0x0p+0",
    )


@pytest.mark.parametrize("dtype", FORMATS)
def test_flushed_subnormals_are_found(dtype, backend):
    least_normal = np.finfo(dtype).smallest_normal

    def flushing(a, b):
        return math.copysign(0.0, a * b) if abs(a * b) < least_normal else a * b

    row = planted("mul", dtype, backend, call=flushing)
    assert (row.verdict, row.max_steps) == ("fail", 2 ** (FORMATS[dtype].precision - 1) - 1)


def naive_norm(a, b, c, d):
    return math.sqrt(a * a + b * b + c * c + d * d)


@pytest.mark.parametrize("dtype", FORMATS)
def test_a_naive_norm_fails_just_where_it_overflows(dtype, backend):
    def within(low, high):
        return planted(
            "norm4d", dtype, backend, dataclasses.replace(BRIEF, span=Interval(low, high)), call=naive_norm
        )

    assert within(1, 1e18).verdict == "pass"
    row = within(1, float(np.finfo(dtype).max))
    assert (row.verdict, row.worst_result) == ("fail", "inf")


def test_a_fault_shared_with_the_wide_reference_is_found_at_the_special_values():
    row = planted(
        "sqrt", "float32", "cpu", call=root_without_minus_zero, wide=root_without_minus_zero, wide_parts=1
    )
    assert (row.verdict, row.worst_input) == ("fail", "-0x0p+0")


def test_a_faulty_screen_cannot_give_a_pass():
    row = planted("sqrt", "float32", "cpu", wide=double_double.rsqrt)
    assert row.verdict == "fail" and row.max_steps == 0 and "reference is faulty" in row.note


def test_the_histogram_of_a_correctly_rounded_function_is_even(backend):
    row = planted("div", "float64", backend, dataclasses.replace(BRIEF, span=Interval(1.1, 1.9)))
    assert row.histogram.sum() == row.inputs and row.histogram[BIN_EDGES > 0.5].sum() == 0
    assert row.histogram[1:5] / row.inputs == pytest.approx([0.25] * 4, abs=0.015)


def test_the_batch_size_changes_no_figure():
    small = Cpu()
    small.batch = 777
    rows = [
        measure(entries("hypot", "float32", "cpu"), device, BRIEF) for device in (device_for("cpu"), small)
    ]
    # Of inputs with equal errors, either may be named.
    assert len({(row.inputs, row.max_ulp, row.max_steps) for row in rows}) == 1
    assert (rows[0].histogram == rows[1].histogram).all()


def test_known_inputs_are_tried():
    [function] = entries("sqrt", "float32", "cpu")
    faulty, known = (
        dataclasses.replace(function, call=root_with_one_fault),
        np.array([[4, WRONG_AT]], "float32"),
    )
    assert measure([faulty], device_for("cpu"), BRIEF).verdict == "pass"
    assert measure([faulty], device_for("cpu"), BRIEF, known).verdict == "fail"
    assert [error.steps for error in errors_at(faulty, device_for("cpu"), known)] == [0, 2]


def test_the_worst_of_two_results_decides():
    fraction, whole = entries("modf", "float32", "cpu")
    row = measure([fraction, dataclasses.replace(whole, call=fraction.call)], device_for("cpu"), BRIEF)
    assert row.verdict == "fail"


def test_a_range_outside_the_domain_is_not_run():
    row = planted("portable_log2", "float64", "cpu", dataclasses.replace(BRIEF, span=Interval(-2, -1)))
    assert (row.verdict, row.inputs) == ("not run", 0) and "range" in row.note


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name, ulp", dict(sin=1.4994, tan=3.0955, exp=1.9310, log=0.8642, erf=1.0372).items()
)
def test_exhaustive_maxima_are_those_seen_on_an_h200(name, ulp):
    row = planted(name, "float32", "cuda", EVERY_VALUE)
    assert (row.verdict, row.inputs) == ("pass", 2**32)
    assert row.max_ulp == pytest.approx(ulp, abs=1e-4)
