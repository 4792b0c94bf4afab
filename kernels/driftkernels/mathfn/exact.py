"""References in MPFR, for the functions that gmpy2 lacks or defines otherwise than C.

Each takes and gives `mpfr`s, at the precision of the current context.
"""

import math
from collections.abc import Callable
from typing import Any

import gmpy2
from gmpy2 import mpfr
from scipy import special

Exact = Any  # gmpy2.mpfr


def rcp(x: Exact) -> Exact:
    return 1 / x


def rsqrt(x: Exact) -> Exact:
    return 1 / gmpy2.sqrt(x)  # MPFR's own gives +inf for -0, where IEEE 754 gives -inf


def rcbrt(x: Exact) -> Exact:
    return 1 / gmpy2.cbrt(x)


def norm(*values: Exact) -> Exact:
    if any(map(gmpy2.is_infinite, values)):
        return gmpy2.inf()
    return gmpy2.sqrt(gmpy2.fsum([value * value for value in values]))


def rnorm(*values: Exact) -> Exact:
    return 1 / norm(*values)


def sinpi(x: Exact) -> Exact:
    nearest = gmpy2.rint(x)
    if not gmpy2.is_finite(x) or x == nearest:
        return x * 0
    sine = gmpy2.sin(gmpy2.const_pi() * (x - nearest))
    return -sine if gmpy2.fmod(nearest, 2) else sine


def cospi(x: Exact) -> Exact:
    return sinpi(0.5 - abs(gmpy2.remainder(x, 2))) + 0  # the sum turns -0 into +0


def erfcx(x: Exact) -> Exact:
    if not x > 1000:
        return gmpy2.exp(x * x) * gmpy2.erfc(x)
    # Both factors would leave MPFR's range. Eight terms of the asymptotic series are good to 1e-44 here.
    terms = [mpfr(1)]
    for order in range(1, 8):
        terms.append(terms[-1] * (1 - 2 * order) / (2 * x * x))
    return gmpy2.fsum(terms) / (x * gmpy2.sqrt(gmpy2.const_pi()))


def normcdf(x: Exact) -> Exact:
    return gmpy2.erfc(-x / gmpy2.sqrt(2)) / 2


def erfinv(y: Exact) -> Exact:
    if abs(y) > 0.5:
        return gmpy2.copy_sign(mpfr(1), y) * erfcinv(1 - abs(y)) if abs(y) <= 1 else gmpy2.nan()
    return _newton(lambda x: gmpy2.erf(x) - y, special.erfinv(float(y))) if gmpy2.is_regular(y) else y


def erfcinv(y: Exact) -> Exact:
    if not y < 0.5:
        return -erfcinv(2 - y) if y > 1.5 else erfinv(1 - y)
    if y <= 0:
        return gmpy2.inf() if y == 0 else gmpy2.nan()
    guess = -special.ndtri_exp(float(gmpy2.log(y / 2))) / math.sqrt(2)
    return _newton(lambda x: y - gmpy2.erfc(x), guess)


def normcdfinv(p: Exact) -> Exact:
    return -gmpy2.sqrt(2) * erfcinv(2 * p)


def _newton(excess: Callable[[Exact], Exact], guess: float) -> Exact:
    """The root of a function whose slope is that of erf, to 80 bits or more."""
    x = mpfr(guess)
    while True:
        step = excess(x) * gmpy2.exp(x * x) * gmpy2.sqrt(gmpy2.const_pi()) / 2
        x -= step
        if abs(step) <= abs(x) * 2.0**-46:
            return x


def bessel_i(order: int, x: Exact) -> Exact:
    """The modified Bessel function of order 0 or 1, by its series, whose terms all have one sign."""
    if not abs(x) < 720:
        return x**order * (abs(x) * gmpy2.inf())  # beyond float64
    quarter_square = x * x / 4
    total = term = x / 2 if order else mpfr(1)
    count = 0
    while abs(term) > abs(total) * 2.0**-100:
        count += 1
        term = term * quarter_square / (count * (count + order))
        total += term
    return total


def lgamma(x: Exact) -> Exact:
    return gmpy2.lgamma(x)[0]


def ldexp(x: Exact, power: Exact) -> Exact:
    return x * gmpy2.exp2(max(-5000, min(power, 5000)))  # any more changes no rounded result


def logb(x: Exact) -> Exact:
    return mpfr(gmpy2.get_exp(x) - 1) if gmpy2.is_regular(x) else gmpy2.log2(abs(x))


def frexp_fraction(x: Exact) -> Exact:
    return gmpy2.set_exp(x, 0) if gmpy2.is_regular(x) else x


def frexp_exponent(x: Exact) -> Exact:
    return mpfr(gmpy2.get_exp(x) if x else 0)


def modf_fraction(x: Exact) -> Exact:
    return gmpy2.modf(x)[1]


def remquo_quotient(x: Exact, y: Exact) -> Exact:
    """The sign and the last three bits of the quotient, which is all that C promises."""
    remainder, quotient = gmpy2.remquo(x, y)
    return remainder if gmpy2.is_nan(remainder) else mpfr(int(math.copysign(abs(quotient) % 8, quotient)))


def fdim(x: Exact, y: Exact) -> Exact:
    return mpfr(0) if x <= y else x - y


def lrint(x: Exact) -> Exact:
    return gmpy2.rint(x) + 0  # integers have no -0


def lround(x: Exact) -> Exact:
    return gmpy2.rint_round(x) + 0


def clark_radius(shape: Exact, tail: Exact, beyond: Exact) -> Exact:
    return gmpy2.sqrt(shape * gmpy2.expm1(-gmpy2.log(beyond) / tail))
