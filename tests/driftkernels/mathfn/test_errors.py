"""The two measures of error, by the screen and by MPFR, against hand-worked cases and each other."""

import dataclasses
import math
from fractions import Fraction

import gmpy2
import numpy as np
import pytest

from driftkernels.compiled import cpu_kernel
from driftkernels.mathfn import reference, screen
from driftkernels.mathfn.formats import FORMATS, special_values
from driftkernels.mathfn.function import ANY, Function, Rounding

screen_error = cpu_kernel(screen.error)
INF, NAN, MAX, TINY = math.inf, math.nan, float(np.finfo("f4").max), 2.0**-149
E = Fraction(1, 2**23)  # one float32 ULP above 1


def both(function, inputs, results):
    rules = screen.Rules.of(FORMATS[function.dtype], function.rounding, function.signed_zero, 0, 0)
    wide = reference.double_doubles(function, inputs).T
    screened = [
        screen_error(result, high, low, int(exponent), rules)
        for result, (high, low, exponent) in zip(results, wide, strict=True)
    ]
    return np.array(screened), np.array(reference.confirmed_errors(function, inputs, results))


def entry(exact, dtype="float32", arity=1, rounding=Rounding.NEAREST):
    return Function("f", dtype, "cpu", (ANY,) * arity, None, exact, 0, "", rounding=rounding)


@pytest.mark.parametrize(
    "result, truth, rounding, ulp, steps",
    [
        (1, 1 + E / 4, "NEAREST", 0.25, 0),
        (1, 1 + 3 * E / 4, "NEAREST", 0.75, 1),
        (1, 1 + E / 2, "NEAREST", 0.5, 0),  # a tie goes to the even neighbour
        (1 + E, 1 + 3 * E / 2, "NEAREST", 0.5, 1),
        (1, 1 + E / 2 + Fraction(1, 2**1500), "NEAREST", 0.5, 1),
        (1 + E, 1 - E / 8, "NEAREST", 2.25, 1),  # the ULP is the truth's, which is half as large
        (1 - E, 1, "NEAREST", 1, 2),
        (1, 1 + Fraction(1, 2**1500), "UP", 0, 1),
        (-1, -1 - E / 4, "UP", 0.25, 0),
        (-1, -1 - E / 4, "DOWN", 0.25, 1),
        (1, 1 - Fraction(1, 2**1500), "TOWARD_ZERO", 0, 1),
        (0, Fraction(5, 2**149), "NEAREST", 5, 5),
        (-TINY, Fraction(1, 2**149), "NEAREST", 2, 2),
        (0, Fraction(1, 2**3000), "UP", 0, 1),
        (0.0, -0.0, "NEAREST", INF, INF),
        (0.0, Fraction(-1, 2**200), "NEAREST", INF, INF),
        (INF, MAX, "NEAREST", 1, 1),
        (INF, 2**200, "NEAREST", 0, 0),
        (MAX, 2**129, "NEAREST", 2**24 + 1, 2**24 + 1),
        (MAX, 2**200, "TOWARD_ZERO", 0, 0),
        (MAX, INF, "NEAREST", INF, INF),
        (NAN, NAN, "NEAREST", 0, 0),
        (NAN, 1, "NEAREST", INF, INF),
        (INF, NAN, "NEAREST", INF, INF),
    ],
    ids=lambda value: f"{value}"[:12],
)
def test_worked_cases(result, truth, rounding, ulp, steps):
    function = entry(lambda _: gmpy2.mpfr(truth), rounding=Rounding[rounding])
    for found in both(function, np.zeros((1, 1)), np.array([float(result)], "float32")):
        assert found[0] == pytest.approx([ulp, steps], rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("operation", [np.add, np.multiply, np.divide])
def test_screen_agrees_with_mpfr_on_spoilt_results(dtype, rounding, operation):
    generator, values = np.random.default_rng(1), special_values(dtype)
    inputs = np.array(np.meshgrid(values, values)).reshape(2, -1)
    with np.errstate(all="ignore"):
        results = operation(*inputs)
        for _ in range(2):
            results = np.nextafter(results, generator.choice(np.array([-INF, 0, INF], dtype), len(results)))
    exact = {np.add: gmpy2.add, np.multiply: gmpy2.mul, np.divide: gmpy2.div}[operation]
    screened, confirmed = both(entry(exact, dtype, 2, rounding), inputs, results)
    assert (confirmed[:, 1] == 2).sum() > 100
    np.testing.assert_allclose(np.minimum(screened, 1e15), np.minimum(confirmed, 1e15), rtol=1e-9, atol=1e-9)


def test_a_zero_of_no_defined_sign_is_right_either_way():
    function = dataclasses.replace(entry(lambda x: x), signed_zero=False)
    for found in both(function, np.zeros((1, 1)), np.array([-0.0], "float32")):
        assert found.tolist() == [[0, 0]]
