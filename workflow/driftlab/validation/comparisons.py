"""An observed value beside its expectation, and how far apart they are in standard errors."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special


class Comparison(NamedTuple):
    check: str
    quantity: str
    expected: float
    observed: float
    standard_error: float
    z: float  # standard normal for a correct engine; 0 or infinite where there is no sampling error
    replicates: int
    at: float = math.nan  # the position on a curve: an abundance, an offset or a time


def of_equals(check: str, quantity: str, expected: float, observed: float, runs: int) -> Comparison:
    equal = math.isclose(expected, observed, rel_tol=1e-9, abs_tol=1e-12)
    z = 0.0 if equal else math.copysign(math.inf, observed - expected)
    return Comparison(check, quantity, expected, observed, 0.0, z, runs)


def of_mean(
    check: str, quantity: str, expected: float, values: np.ndarray, expected_error: float = 0.0
) -> Comparison:
    """The mean of independent `values`, against an expectation that may have a standard error of its own."""
    mean = float(np.mean(values))
    if np.ptp(values) == 0 and not expected_error:
        return of_equals(check, quantity, expected, mean, len(values))
    error = math.sqrt(np.var(values, ddof=1) / len(values) + expected_error**2)
    t = (mean - expected) / error
    # Hall's (1992) transformation. Uncorrected, skewed values raise several times too many false alarms.
    skew = float(np.mean((values - mean) ** 3)) / len(values) ** 2 / error**3
    return Comparison(check, quantity, expected, mean, error, _unskewed(t, skew), len(values))


def _unskewed(t: float, skew: float) -> float:
    # It stops at about half of t: further on it flattens out, and would hide a gross fault.
    bend = max(skew * t / 3, -0.6)
    return t * (1 + bend + bend**2 / 3) + skew / 6


def of_means(check: str, quantity: str, reference: np.ndarray, values: np.ndarray) -> Comparison:
    """The means of two samples of one size. Their differences are symmetric if the two agree."""
    difference = of_mean(check, quantity, 0.0, values.astype(float) - reference)
    return difference._replace(expected=float(np.mean(reference)), observed=float(np.mean(values)))


def within(comparison: Comparison, tolerance: float) -> Comparison:
    """For an approximation: only the part of the difference beyond this share counts towards z."""
    difference = comparison.observed - comparison.expected
    beyond = max(abs(difference) - tolerance * abs(comparison.expected), 0)
    return comparison._replace(z=comparison.z * beyond / abs(difference) if beyond else 0.0)


def of_share(check: str, quantity: str, chance: float, happened: np.ndarray) -> Comparison:
    """The share of independent trials in which something happened, by its exact binomial tail."""
    trials, hits = len(happened), int(np.count_nonzero(happened))
    below, above = special.bdtr(hits, trials, chance), special.bdtrc(hits - 1, trials, chance)
    z = math.copysign(special.ndtri(min(below, above, 0.5)), hits - trials * chance)
    error = math.sqrt(chance * (1 - chance) / trials)
    return Comparison(check, quantity, chance, hits / trials, error, z, trials)


def not_run(check: str, quantity: str) -> Comparison:
    return Comparison(check, quantity, math.nan, math.nan, math.nan, math.nan, 0)
