"""The table of functions that drives the accuracy suite.

CUDA's bounds are those of the CUDA C++ Programming Guide 13.0 (NVIDIA), tables 17, 18, 21 and 22. They
count whole steps from the correctly rounded result.
"""

import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gmpy2

from driftkernels import portable
from driftkernels.backend import Backend
from driftkernels.coalescence.jumps import clark_radius
from driftkernels.mathfn import composed, exact, series
from driftkernels.mathfn import double_double as dd
from driftkernels.mathfn.formats import FORMATS
from driftkernels.mathfn.function import ANY, Function, Interval, Rounding
from driftkernels.mathfn.native import instruction, library

BACKENDS: tuple[Backend, ...] = ("cuda", "cpu")
GUIDE = "CUDA C++ Programming Guide 13.0"
# C promises nothing for most of libm, and a tighter bound would fail sound libraries.
LIBM_BOUND, LIBM_SOURCE = 9, "the limit of glibc's own tests"

FINITE = Interval(-sys.float_info.max, sys.float_info.max)
NONZERO = FINITE._replace(gap_low=-math.ulp(0), gap_high=math.ulp(0))
INT = Interval(-(2.0**31), 2.0**31 - 1, whole=True)
FITS_LONG = Interval(-(2.0**63), math.nextafter(2.0**63, 0))
UNDER_8 = Interval(-math.nextafter(8, 0), math.nextafter(8, 0))
NOT_NEAR_1 = Interval(gap_low=math.nextafter(0.5, 0), gap_high=math.nextafter(2, 3))
NORMAL_DIVISOR = Interval(-(2.0**126), 2.0**126, -(2.0**-126), 2.0**-126)
LGAMMA = {
    "float32": Interval(gap_low=-10.001, gap_high=-2.264),
    "float64": Interval(gap_low=-23.0001, gap_high=-2.2637),
}


class Entry(NamedTuple):
    """One result of a library function, in both widths."""

    name: str
    bounds: tuple[int, int]  # CUDA's, for float32 and float64
    exact: Callable[..., Any]
    prototype: str = "f:f"  # see `native.library`
    in_libm: bool = True  # as of C99, so that every system has it
    domain: tuple[Interval, ...] | dict[str, Interval] = ()  # by argument or by width; all values by default
    output: int = 0
    wide: Any = None  # a double-double for both widths. Without it, float64 screens float32.
    wide64: Any = None  # one for float64 alone. Without either, MPFR screens float64.
    cuda_name: str = ""  # where CUDA's headers turn the name into another
    signed_zero: bool = True


LIBRARY = [
    Entry("sqrt", (0, 0), gmpy2.sqrt, wide=dd.sqrt),
    Entry("rsqrt", (2, 1), exact.rsqrt, in_libm=False, wide=dd.rsqrt),
    Entry("cbrt", (1, 1), gmpy2.cbrt),
    Entry("rcbrt", (1, 1), exact.rcbrt, in_libm=False),
    Entry("hypot", (3, 2), exact.norm, "f:ff", wide=dd.norm),
    Entry("rhypot", (2, 1), exact.rnorm, "f:ff", in_libm=False, wide=dd.rnorm),
    Entry("norm3d", (3, 2), exact.norm, "f:fff", in_libm=False, wide=dd.norm),
    Entry("rnorm3d", (2, 1), exact.rnorm, "f:fff", in_libm=False, wide=dd.rnorm),
    Entry("norm4d", (3, 2), exact.norm, "f:ffff", in_libm=False, wide=dd.norm),
    Entry("rnorm4d", (2, 1), exact.rnorm, "f:ffff", in_libm=False, wide=dd.rnorm),
    Entry("exp", (2, 1), gmpy2.exp, wide64=series.exp),
    Entry("exp2", (2, 1), gmpy2.exp2, wide64=series.exp2),
    Entry("exp10", (2, 1), gmpy2.exp10, in_libm=False, wide64=series.exp10),
    Entry("expm1", (1, 1), gmpy2.expm1),
    Entry("log", (1, 1), gmpy2.log, wide64=series.log),
    Entry("log2", (1, 1), gmpy2.log2, wide64=series.log2),
    Entry("log10", (2, 1), gmpy2.log10, wide64=series.log10),
    Entry("log1p", (1, 1), gmpy2.log1p),
    Entry("pow", (4, 2), operator.pow, "f:ff"),
    Entry("sin", (2, 2), gmpy2.sin),
    Entry("cos", (2, 2), gmpy2.cos),
    Entry("tan", (4, 2), gmpy2.tan),
    Entry("sincos", (2, 2), gmpy2.sin, "v:fFF", in_libm=False),
    Entry("sincos", (2, 2), gmpy2.cos, "v:fFF", in_libm=False, output=1),
    Entry("sinpi", (1, 2), exact.sinpi, in_libm=False, wide64=series.sinpi),
    Entry("cospi", (1, 2), exact.cospi, in_libm=False, wide64=series.cospi),
    Entry("sincospi", (1, 2), exact.sinpi, "v:fFF", in_libm=False, wide64=series.sinpi),
    Entry("sincospi", (1, 2), exact.cospi, "v:fFF", in_libm=False, output=1, wide64=series.cospi),
    Entry("asin", (2, 2), gmpy2.asin),
    Entry("acos", (2, 2), gmpy2.acos),
    Entry("atan", (2, 2), gmpy2.atan),
    Entry("atan2", (3, 2), gmpy2.atan2, "f:ff"),
    Entry("sinh", (3, 2), gmpy2.sinh),
    Entry("cosh", (2, 1), gmpy2.cosh),
    Entry("tanh", (2, 1), gmpy2.tanh),
    Entry("asinh", (3, 3), gmpy2.asinh),
    Entry("acosh", (4, 3), gmpy2.acosh),
    Entry("atanh", (3, 2), gmpy2.atanh),
    Entry("erf", (2, 2), gmpy2.erf),
    Entry("erfc", (4, 5), gmpy2.erfc),
    Entry("erfinv", (2, 5), exact.erfinv, in_libm=False),
    Entry("erfcinv", (4, 6), exact.erfcinv, in_libm=False, signed_zero=False),
    Entry("erfcx", (4, 4), exact.erfcx, in_libm=False),
    Entry("normcdf", (5, 5), exact.normcdf, in_libm=False),
    Entry("normcdfinv", (5, 8), exact.normcdfinv, in_libm=False, signed_zero=False),
    Entry("tgamma", (5, 10), gmpy2.gamma),
    Entry("lgamma", (6, 4), exact.lgamma, domain=LGAMMA),
    Entry("j0", (9, 7), gmpy2.j0, in_libm=False, domain=(UNDER_8,)),
    Entry("j1", (9, 7), gmpy2.j1, in_libm=False, domain=(UNDER_8,)),
    Entry("y0", (9, 7), gmpy2.y0, in_libm=False, domain=(UNDER_8,)),
    Entry("y1", (9, 7), gmpy2.y1, in_libm=False, domain=(UNDER_8,)),
    Entry("cyl_bessel_i0", (6, 6), functools.partial(exact.bessel_i, 0), in_libm=False),
    Entry("cyl_bessel_i1", (6, 6), functools.partial(exact.bessel_i, 1), in_libm=False),
    Entry("fma", (0, 0), gmpy2.fma, "f:fff", wide=dd.fma32),
    Entry("frexp", (0, 0), exact.frexp_fraction, "f:fI"),
    Entry("frexp", (0, 0), exact.frexp_exponent, "f:fI", domain=(FINITE,), output=1),
    Entry("ldexp", (0, 0), exact.ldexp, "f:fi", domain=(ANY, INT)),
    Entry("scalbn", (0, 0), exact.ldexp, "f:fi", domain=(ANY, INT)),
    Entry("scalbln", (0, 0), exact.ldexp, "f:fl", domain=(ANY, INT), cuda_name="scalbn"),
    Entry("logb", (0, 0), exact.logb),
    Entry("ilogb", (0, 0), exact.logb, "i:f", domain=(NONZERO,)),
    Entry("fmod", (0, 0), gmpy2.fmod, "f:ff"),
    Entry("remainder", (0, 0), gmpy2.remainder, "f:ff"),
    Entry("remquo", (0, 0), gmpy2.remainder, "f:ffI"),
    Entry("remquo", (0, 0), exact.remquo_quotient, "f:ffI", output=1),
    Entry("modf", (0, 0), exact.modf_fraction, "f:fF"),
    Entry("modf", (0, 0), gmpy2.rint_trunc, "f:fF", output=1),
    Entry("fdim", (0, 0), exact.fdim, "f:ff"),
    Entry("trunc", (0, 0), gmpy2.rint_trunc),
    Entry("round", (0, 0), gmpy2.rint_round),
    Entry("rint", (0, 0), gmpy2.rint),
    Entry("nearbyint", (0, 0), gmpy2.rint),
    Entry("ceil", (0, 0), gmpy2.rint_ceil),
    Entry("floor", (0, 0), gmpy2.rint_floor),
    Entry("lrint", (0, 0), exact.lrint, "l:f", domain=(FITS_LONG,), cuda_name="llrint"),
    Entry("llrint", (0, 0), exact.lrint, "l:f", domain=(FITS_LONG,)),
    Entry("lround", (0, 0), exact.lround, "l:f", domain=(FITS_LONG,), cuda_name="llround"),
    Entry("llround", (0, 0), exact.lround, "l:f", domain=(FITS_LONG,)),
]


class Operation(NamedTuple):
    """An operation that IEEE 754 defines exactly, in each rounding mode."""

    arity: int
    exact: Callable[..., Any]
    wide: Any
    wide_rounding_down: Any = None
    operator: Any = None  # how a kernel writes it, if not as a library call


OPERATIONS = {
    "add": Operation(2, gmpy2.add, dd.add, dd.add_rounding_down, lambda a, b: a + b),
    "sub": Operation(2, gmpy2.sub, dd.sub, dd.sub_rounding_down, lambda a, b: a - b),
    "mul": Operation(2, gmpy2.mul, dd.mul, operator=lambda a, b: a * b),
    "div": Operation(2, gmpy2.div, dd.div, operator=lambda a, b: a / b),
    "rcp": Operation(1, exact.rcp, dd.rcp, operator=lambda a: type(a)(1) / a),
    "sqrt": Operation(1, gmpy2.sqrt, dd.sqrt),
    "fma": Operation(3, gmpy2.fma, dd.fma32, dd.fma32_rounding_down),
}
SUFFIXES = {"rn": Rounding.NEAREST, "rz": Rounding.TOWARD_ZERO, "ru": Rounding.UP, "rd": Rounding.DOWN}


@functools.cache
def functions() -> dict[str, list[Function]]:
    """Every function by name: each of its results, in each width and on each back end that has it."""
    table: dict[str, list[Function]] = {}
    for function in (*_operators(), *_library(), *_rounded(), *_approximate(), *_portable()):
        table.setdefault(function.name, []).append(function)
    return table


def symbol(name: str, dtype: str, backend: Backend) -> str:
    return "__nv_" * (backend == "cuda") + name + "f" * (dtype == "float32")


def _double_double(wide: Any, dtype: str) -> dict[str, Any]:
    too_narrow = dtype == "float64" and wide in (dd.fma32, dd.fma32_rounding_down)
    return {} if too_narrow else {"wide": wide, "wide_parts": 3}


def _operators() -> Iterator[Function]:
    for name, each in OPERATIONS.items():
        for dtype in FORMATS if each.operator else ():
            for backend in BACKENDS:
                domain, wide = (ANY,) * each.arity, _double_double(each.wide, dtype)
                yield Function(name, dtype, backend, domain, each.operator, each.exact, 0, "IEEE 754", **wide)


def _library() -> Iterator[Function]:
    for entry in LIBRARY:
        arity = sum(map(str.islower, entry.prototype[2:]))
        for dtype, cuda_bound in zip(FORMATS, entry.bounds, strict=True):
            domain = (entry.domain[dtype],) if isinstance(entry.domain, dict) else entry.domain
            for backend in BACKENDS:
                if not (call := _call(entry, dtype, backend)):
                    continue
                bound, source = cuda_bound, GUIDE
                if backend == "cpu":
                    bound, source = (LIBM_BOUND, LIBM_SOURCE) if cuda_bound else (0, "IEEE 754")
                wide = _double_double(entry.wide or entry.wide64, dtype)
                if dtype == "float32" and not entry.wide:
                    wide = {"wide": _call(entry, "float64", backend)}
                described = domain or (ANY,) * arity, call, entry.exact, bound, source
                yield Function(entry.name, dtype, backend, *described, signed_zero=entry.signed_zero, **wide)


def _call(entry: Entry, dtype: str, backend: Backend) -> Any:
    if backend == "cpu" and not entry.in_libm:
        is_norm, inverted = entry.exact in (exact.norm, exact.rnorm), entry.exact is exact.rnorm
        return composed.nested_hypot(symbol("hypot", dtype, backend), dtype, inverted) if is_norm else None
    if entry.exact is exact.remquo_quotient:
        return composed.remquo_quotient(symbol(entry.name, dtype, backend), dtype)
    if backend == "cuda" and entry.cuda_name:
        prototype = entry.prototype.replace("fl", "fi")  # scalbln only clamps its long to an int
        return library(symbol(entry.cuda_name, dtype, backend), prototype, dtype, entry.output)
    return library(symbol(entry.name, dtype, backend), entry.prototype, dtype, entry.output)


def _rounded() -> Iterator[Function]:
    """CUDA's operations with a rounding mode in their names, such as __fadd_rz."""
    for name, each in OPERATIONS.items():
        stems = ("fmaf", "fma") if name == "fma" else (f"f{name}", f"d{name}")
        for dtype, stem in zip(FORMATS, stems, strict=True):
            for suffix, rounding in SUFFIXES.items():
                call = library(f"__nv_{stem}_{suffix}", "f:" + "f" * each.arity, dtype)
                mirrored = rounding == Rounding.DOWN and each.wide_rounding_down
                wide = _double_double(mirrored or each.wide, dtype)
                described = (ANY,) * each.arity, call, each.exact, 0, GUIDE
                yield Function(f"__{stem}_{suffix}", dtype, "cuda", *described, rounding=rounding, **wide)


def _approximate() -> Iterator[Function]:
    """CUDA's other float32 intrinsics, and what `/` and sqrt become when precise division is off."""

    def of(name: str, prototype: str = "f:f", dtype: str = "float32") -> Any:
        return library(f"__nv_{name}", prototype, dtype)

    for name, bound, domain, call, truth, wide in [
        ("div_approx", 2, (ANY, ANY), instruction("div.full.f32"), gmpy2.div, dd.div),
        ("rcp_approx", 1, (ANY,), instruction("rcp.approx.f32"), exact.rcp, dd.rcp),
        ("sqrt_approx", 1, (ANY,), instruction("sqrt.approx.f32"), gmpy2.sqrt, dd.sqrt),
        ("__frsqrt_rn", 0, (ANY,), of("frsqrt_rn"), exact.rsqrt, dd.rsqrt),
        ("__fdividef", 2, (ANY, NORMAL_DIVISOR), of("fast_fdividef", "f:ff"), gmpy2.div, dd.div),
    ]:
        yield Function(name, "float32", "cuda", domain, call, truth, bound, GUIDE, wide, wide_parts=3)
    for name, bound in {"log": 3, "log2": 2, "log10": 3}.items():
        call, truth, wide = of(f"fast_{name}f"), getattr(gmpy2, name), of(name, dtype="float64")
        yield Function(f"__{name}f", "float32", "cuda", (NOT_NEAR_1,), call, truth, bound, GUIDE, wide)


def _portable() -> Iterator[Function]:
    """The engine's own functions, with the bounds and domains that they state."""
    turn = Interval(0, math.nextafter(1, 0)), Interval(0, 2047, whole=True)
    # Here the exponent reaches 106 and is good to 9 parts in 2**53. The power multiplies that by 106 ln 2,
    # and the root halves it.
    clark = Interval(2.0**-20, 2.0**40), Interval(0.5, 16), Interval(2.0**-53, 0.5)
    normal = Interval(sys.float_info.min, sys.float_info.max)
    for name, bound, domain, call, truth, wide in [
        ("log2", 4, (normal,), portable.log2, gmpy2.log2, series.log2),
        ("exp2", 2, (Interval(-1021, 1023),), portable.exp2, gmpy2.exp2, series.exp2),
        ("sincos_turn", 4, turn, *composed.of_turn(0)),
        ("sincos_turn", 4, turn, *composed.of_turn(1)),
        ("clark_radius", 340, clark, clark_radius, exact.clark_radius, None),
    ]:
        for backend in BACKENDS:
            described = f"portable_{name}", "float64", backend, domain, call, truth, bound, "driftlab"
            yield Function(*described, wide, wide_parts=3, signed_zero=name != "sincos_turn")
