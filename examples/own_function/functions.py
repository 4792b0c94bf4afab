"""Two functions to measure. study.yaml says which part each definition plays."""

import math

import gmpy2


def softplus(x):
    """log(1 + exp(x)). numba compiles it for each width and back end."""
    return math.log1p(math.exp(x))


def softplus_exact(x):
    return gmpy2.log1p(gmpy2.exp(x))


def naive_norm(x, y):
    """Accurate until a square overflows or turns subnormal. Remove its range in study.yaml to see it fail."""
    return math.sqrt(x * x + y * y)


def norm_exact(x, y):
    return gmpy2.hypot(x, y)
