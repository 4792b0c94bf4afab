"""The references that are written here: MPFR's against SciPy, and the double-doubles against MPFR."""

import dataclasses
import functools

import gmpy2
import numpy as np
import pytest
from scipy import special
from tests.driftkernels.mathfn.drawing import random_tuples

from driftkernels.mathfn import exact, inputs, reference, table
from driftkernels.mathfn.device import device_for
from driftkernels.mathfn.formats import FORMATS, special_values
from driftkernels.mathfn.function import ANY, Function
from driftkernels.mathfn.measure import evaluator

RIVALS = {
    "rcbrt": (exact.rcbrt, lambda x: 1 / np.cbrt(x)),
    "rsqrt": (exact.rsqrt, lambda x: 1 / np.sqrt(x)),
    "erfinv": (exact.erfinv, special.erfinv),
    "erfcinv": (exact.erfcinv, special.erfcinv),
    "erfcx": (exact.erfcx, special.erfcx),
    "normcdf": (exact.normcdf, special.ndtr),
    "normcdfinv": (exact.normcdfinv, special.ndtri),
    "i0": (functools.partial(exact.bessel_i, 0), special.i0),
    "i1": (functools.partial(exact.bessel_i, 1), special.i1),
}


def values_of(truth, x):
    function = Function("f", "float64", "cpu", (ANY,), None, truth, 1, "")
    return np.array([float(value) for value in reference.exact_values(function, np.array([x], float))])


@pytest.mark.parametrize("name", RIVALS)
def test_mpfr_references_agree_with_scipy(name):
    ours, theirs = RIVALS[name]
    x = np.concatenate([special_values("float32"), random_tuples([ANY], "float32", 400)[0]])
    x = x[np.isfinite(x)].astype(float)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(values_of(ours, x), theirs(x), rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("name", ["rcbrt", "erfinv", "i1"])
def test_odd_functions_keep_the_sign_of_zero(name):
    assert np.signbit(values_of(RIVALS[name][0], [0.0, -0.0])).tolist() == [False, True]


def test_inverse_error_function_holds_far_into_the_tail():
    with gmpy2.context(precision=128):
        for y in map(gmpy2.mpfr, [5e-324, 1e-300, 1e-20, 0.4999, 0.7, 1.9999]):
            assert abs(gmpy2.erfc(exact.erfcinv(y)) / y - 1) < 2.0**-70


def test_half_turn_sines_have_the_zeros_of_ieee_754():
    x = [0.0, -0.0, 3, -3, 0.5, -1.5, 2.5, 1e300, 1 / 6, np.inf]
    sines, cosines = values_of(exact.sinpi, x), values_of(exact.cospi, x)
    np.testing.assert_allclose(sines, [0, 0, 0, 0, 1, 1, 1, 0, 0.5, np.nan])
    np.testing.assert_allclose(cosines, [1, 1, -1, -1, 0, 0, 0, 1, 0.75**0.5, np.nan])
    assert np.signbit(sines[:4]).tolist() == [False, True, False, True]
    assert not np.signbit(cosines[4:7]).any()


def test_an_infinity_beats_a_nan_in_the_norms():
    nan, inf, one = map(gmpy2.mpfr, ["nan", "-inf", 1])
    assert (exact.norm(nan, one, inf, one), exact.rnorm(nan, inf)) == (gmpy2.inf(), 0)
    assert gmpy2.is_nan(exact.norm(nan, one))


def double_doubles():
    """One table entry for each double-double reference, in the widest type that it serves."""
    found = {}
    for functions in table.functions().values():
        for function in functions:
            wanted = function.wide and function.wide_parts == 3 and function.backend == "cuda"
            if wanted and (function.dtype == "float64" or function.wide not in found):
                found[function.wide] = function
    return list(found.values())


@pytest.mark.parametrize("function", double_doubles(), ids=lambda each: f"{each.name}-{each.dtype}")
def test_double_doubles_are_good_to_70_bits(function):
    specials = next(inputs.special_tuples(function.domain, function.dtype, 1 << 22))
    specials = specials[:, :: 1 + specials.shape[1] // 2000]
    batch = np.hstack([specials, random_tuples(function.domain, function.dtype, 1000)])
    with np.errstate(invalid="ignore"):
        batch = np.ascontiguousarray(inputs.inside(function.domain, batch), float)
    wide = np.empty((3, batch.shape[1]))
    evaluator(device_for("cpu"), function.wide, function.arity, "float64", 3)(batch.shape[1], batch, wide)

    truths = reference.exact_values(dataclasses.replace(function, bound=1), batch)
    with gmpy2.context(precision=128):
        beyond = gmpy2.exp2(2 * FORMATS["float64"].emax + 300)
        for (high, low, exponent), truth, given in zip(wide.T.tolist(), truths, batch.T, strict=True):
            if high == 0 or not np.isfinite(high):
                assert str(high) == str(float(truth)) or (high == truth and not function.signed_zero), given
                continue
            value = (gmpy2.mpfr(high) + low) * gmpy2.exp2(exponent)
            if 1 / beyond < abs(truth) < beyond:
                assert abs(value / truth - 1) < 2.0**-70, given
            else:
                assert float(value) == float(truth), given
