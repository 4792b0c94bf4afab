"""Where and when a clearing falls.

Each place has a store of luck, drawn from the exponential distribution, and uses it up at a rate that is its
risk. Places go in the order in which they run out, as fast as the clearing's rate takes them. The luck hangs
only on the seed, the replicate and the place, so futures with other rates or reserves stay paired.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

SIMULATED, UNSIMULATED = 0, 1  # streams: the replicates', and one for draws that must not be theirs


@dataclass(frozen=True)
class Places:
    """The cells that may be cleared, in a grid of `shape`."""

    shape: tuple[int, ...]
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, mask: np.ndarray) -> "Places":
        return cls(mask.shape, *np.nonzero(mask))

    def within(self, values: np.ndarray) -> np.ndarray:
        """A map's values at these places."""
        return np.broadcast_to(values, self.shape)[self.rows, self.columns]

    def as_map(self, values: np.ndarray, elsewhere: float = 0) -> np.ndarray:
        found = np.full(self.shape, elsewhere, values.dtype)
        found[self.rows, self.columns] = values
        return found


@dataclass(frozen=True)
class Pressure:
    """Clearing at one rate and with one risk, from a calendar year to another. Its arrays are by place."""

    start: float
    end: float
    rate: float  # hectares a year
    hectares: np.ndarray  # of habitat
    log_risk: np.ndarray  # -inf where nothing can go
    clump: float = 1.0  # places within so many cells share some of their luck


def years_gone(places: Places, pressures: Sequence[Pressure], key: Sequence[int]) -> tuple[np.ndarray, float]:
    """The year in which each place goes in the draw `key`, and the first in which nothing was left to clear.

    Both are NaN for never.
    """
    years, exhausted = np.full(len(places.rows), np.nan), np.nan
    clump, changes = 0.0, 0
    for each in pressures:
        if each.clump != clump:
            luck = _luck(places, each.clump, [*key, changes])
            clump, changes = each.clump, changes + 1
        standing = np.flatnonzero(np.isnan(years) & (each.log_risk > -np.inf))
        hectares, wanted = each.hectares[standing], each.rate * (each.end - each.start)
        if not wanted:
            continue
        if hectares.sum() < wanted * (1 - 1e-9):
            exhausted = np.fmin(exhausted, each.start + hectares.sum() / each.rate)
        turns = np.log(luck[standing]) - each.log_risk[standing]
        order = _first(turns, hectares, wanted)
        # A place goes when the clearing is half-way through it.
        reached = np.cumsum(hectares[order]) - hectares[order] / 2
        order = order[reached <= wanted]
        years[standing[order]] = each.start + reached[: len(order)] / each.rate
        if len(order) and each is not pressures[-1]:
            # What is left of an exponential store is exponential again, so the next pressure is unbiased.
            used = np.exp(np.minimum(turns[order[-1]] - turns, 0))
            luck[standing] *= np.maximum(1 - used, 1e-12)
    return years, float(exhausted)


def _first(turns: np.ndarray, hectares: np.ndarray, wanted: float) -> np.ndarray:
    """The places with the earliest turns, in order, that hold at least the hectares `wanted`."""
    count = int(1.2 * len(turns) * min(wanted / max(hectares.sum(), wanted), 1)) + 1
    while count < len(turns):
        first = np.argpartition(turns, count)[:count]
        if hectares[first].sum() >= wanted:
            return first[np.argsort(turns[first])]
        count *= 2
    return np.argsort(turns)


def chances_gone(pressures: Sequence[Pressure], year: float) -> np.ndarray:
    """Each place's chance of having gone by `year`. It is exact in the limit of many places."""
    left = np.ones(len(pressures[0].hectares))
    for each in pressures:
        wanted = each.rate * (min(each.end, year) - each.start)
        standing = np.flatnonzero((left > 0) & (each.log_risk > -np.inf))
        if wanted > 0:
            hectares = each.hectares[standing] * left[standing]
            left[standing] *= 1 - _shares_taken(each.log_risk[standing], hectares, wanted)
    return 1 - left


def _shares_taken(log_risk: np.ndarray, hectares: np.ndarray, wanted: float) -> np.ndarray:
    if wanted >= hectares.sum() * (1 - 1e-9):
        return np.ones(len(hectares))
    # Places of like risk are taken together, so that the search is quick on any map.
    levels, level_of = np.unique(log_risk.round(2), return_inverse=True)
    held = np.bincount(level_of, hectares)

    def shares(log_risk: np.ndarray, turn: float) -> np.ndarray:
        return -np.expm1(-np.exp(np.minimum(log_risk + turn, 10)))

    turn = optimize.brentq(
        lambda turn: held @ shares(levels, turn) - wanted, -levels[-1] - 800, 10 - levels[0]
    )
    return shares(log_risk, turn)


def _luck(places: Places, clump: float, key: Sequence[int]) -> np.ndarray:
    """Exponential with mean 1 at each place. With a `clump`, it is smooth between points so far apart."""
    salt, *shifts = np.random.SeedSequence(list(key)).generate_state(3, np.uint64)
    if clump <= 1:
        return -np.log(_uniform(places.rows * places.shape[1] + places.columns, salt))
    height, width = (int(side / clump) + 3 for side in places.shape)
    points = special.ndtri(_uniform(np.arange(height * width), salt))
    y, x = places.rows / clump + shifts[0] / 2**64, places.columns / clump + shifts[1] / 2**64
    row, column = y.astype(np.int64), x.astype(np.int64)
    down, across, corner = y - row, x - column, row * width + column
    upper, lower = (points[at] * (1 - across) + points[at + 1] * across for at in (corner, corner + width))
    variance = (1 - 2 * down * (1 - down)) * (1 - 2 * across * (1 - across))
    normal = (upper * (1 - down) + lower * down) / np.sqrt(variance)
    return -np.log(special.ndtr(np.minimum(normal, 8)))


def _uniform(numbers: np.ndarray, salt: np.uint64) -> np.ndarray:
    """Between 0 and 1, from each number alone, by SplitMix64 (Steele, Lea and Flood 2014)."""
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + salt
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(12)).view(np.int64) + 0.5) / 2**52
