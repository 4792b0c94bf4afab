"""Whether a fit can be believed: held-out simulations, and plain warnings."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr
from scipy import special

from driftlab.fit.likelihood import Likelihood
from driftlab.study.draws import CANNOT_MAKE

LEVEL = 0.9  # of the intervals
MOST_HELD_OUT, DRAWS_EACH, MOVES = 200, 200, 10
UNIDENTIFIED = 0.6  # of a prior's logarithmic range, for an interval that would span 0.9 of it with no data
FAR_OFF = 3.5  # standard deviations


def held_out(
    shares: np.ndarray, statistics: np.ndarray, blocks: Sequence[int], count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The last simulations, each fitted as a census from the others: the share of draws that lie below its
    true values, and its posterior's low end, median and high end."""
    likelihood = Likelihood(shares[:-count], statistics[:-count], blocks)
    draws = likelihood.draws(statistics[-count:], DRAWS_EACH, MOVES, rng)
    below = (draws < shares[-count:, None]).sum(axis=1)
    return (below + rng.random(below.shape)) / (DRAWS_EACH + 1), interval(draws, axis=1)


def interval(draws: np.ndarray, axis: int = 0) -> np.ndarray:
    return np.quantile(draws, [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2], axis=axis)


def coverage(ranks: np.ndarray, level: float = LEVEL) -> np.ndarray:
    return (np.abs(ranks - 0.5) <= level / 2).mean(axis=0)


def warnings(fit: xr.Dataset, shares: np.ndarray) -> Iterator[str]:
    """`shares` are the posterior's draws, as shares of the priors."""
    yield from _misfit(fit)
    for key, draws in zip(fit["key"].values, shares.T, strict=True):
        one = fit.sel(key=key)
        low, high = float(one["prior_low"]), float(one["prior_high"])
        yield from _leaning(key, draws, low, high)
        # A census that the model cannot make turns the likelihood's own noise into a false peak.
        typical = np.log(float((one["held_out_high"] / one["held_out_low"]).median())) / np.log(high / low)
        if typical > UNIDENTIFIED >= np.ptp(interval(draws)):
            yield (
                f"`{key}` is not identified in most simulated censuses, whose intervals span {typical:.0%} "
                "of its prior's logarithmic range. Trust this narrower one only if the model fits."
            )
        count, covered = fit.sizes["held_out"], float(one["coverage"])
        if special.bdtr(round(covered * count), count, LEVEL) < 0.005:
            yield (
                f"The intervals for `{key}` are too narrow: {LEVEL:.0%} ones held the truth in only "
                f"{covered:.0%} of {count} held-out simulations. Raise `fit.simulations`, or narrow the "
                "priors."
            )


def _leaning(key: str, draws: np.ndarray, low: float, high: float) -> Iterator[str]:
    first, _, last = interval(draws)
    if last - first > UNIDENTIFIED:
        yield (
            f"`{key}` is not identified: its interval spans {last - first:.0%} of its prior's logarithmic "
            "range, so the estimate reflects the prior more than the census."
        )
    width = (last - first) / 8
    peak = np.unique(draws // max(width, 1e-9), return_counts=True)[1].max()
    lower, upper = (np.count_nonzero(away <= width) > peak / 2 for away in (draws, 1 - draws))
    if lower != upper or (lower and last - first <= UNIDENTIFIED):
        yield (
            f"The posterior of `{key}` leans on the {'lower' if lower else 'upper'} edge of its prior, "
            f"{low if lower else high:g}, so that end of its interval is the prior's. Widen the prior, "
            "unless you know that it holds."
        )


def _misfit(fit: xr.Dataset) -> Iterator[str]:
    observed, predicted, z = fit["observed"], fit["predicted"], fit["z"]
    beyond = (observed < predicted.min("prediction")) | (observed > predicted.max("prediction"))
    if (off := z[beyond & (abs(z) > FAR_OFF)]).size:
        found = ", ".join(
            f"{each['statistic'].item()} is {abs(each.item()):.1f} SD too {'high' if each > 0 else 'low'}"
            for each in off
        )
        yield (
            f"{CANNOT_MAKE}: beside {fit.sizes['prediction']} simulations of the "
            f"posterior, the census's {found}. The estimates are those of the nearest neutral community "
            "within the priors, and their intervals leave this misfit out."
        )
