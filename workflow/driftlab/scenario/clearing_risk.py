"""The risk of clearing, learnt from where habitat was lost before.

One map of loss has no order in time, so one is lent to it. Its patches are dealt into two halves, and a
logistic regression predicts each half from the other, as if that had gone first. Its terms are how open the
land is, and how much was lost, in windows of seven sizes. Maps hold shares of a cell, from 0 to 1.
"""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize, special

from driftlab.maps.patches import patch_labels
from driftlab.scenario.clearing_draws import UNSIMULATED, Places, Pressure, years_gone

WINDOWS = 2 ** np.arange(7)  # standard deviations, in cells
PIECES, FEWEST_PIECES = (
    (16, 8, 4, 2),
    100,
)  # widths in cells to which patches are cut, until there are so many
MOST_EXAMPLES = 30_000  # of lost cells, and of kept ones, for each half
CLUMPS = [1.0, *(round(2 ** (step / 4), 2) for step in range(4, 25))]  # the sizes that are tried
PRIOR = 3.0  # the standard deviation of a weight, which holds it back where the past has few patches


class Learnt(NamedTuple):
    risk: np.ndarray  # by place: the hazard in a time as long as the past's
    clump: float
    weights: np.ndarray  # by window: of its openness, and of its loss


def learn(habitat: np.ndarray, lost: np.ndarray, places: Places) -> Learnt:
    """It depends on the maps alone, and on no seed. `places` must hold all of the habitat."""
    habitat, lost = habitat.astype(np.float32), lost.astype(np.float32)
    usual = float(lost.sum(dtype=float) / (habitat + lost).sum(dtype=float))
    intercept, *weights = _regression(*_examples(habitat, lost, usual))
    log_odds = np.full(len(places.rows), intercept)
    for weight, term in zip(weights, _terms(habitat, lost, usual, places), strict=True):
        log_odds += weight * term
    risk = np.logaddexp(0, log_odds)
    return Learnt(risk, _clump(places, places.within(habitat), risk, lost), np.reshape(weights, (-1, 2)))


def _terms(habitat: np.ndarray, lost: np.ndarray, usual: float, places: Places) -> Iterator[np.ndarray]:
    """For each window, the share that is open, and the loss against the `usual` share that was lost."""
    for size in WINDOWS:
        at = (np.array([places.rows, places.columns]) + 0.5) / size - 0.5
        kept, gone = (
            ndimage.map_coordinates(ndimage.gaussian_filter(each, 1), at, order=1, mode="nearest")
            for each in (habitat, lost)
        )
        yield 1 - kept
        yield np.log(gone / np.maximum(gone + kept, 1e-9) / usual + 1e-3)  # no risk is quite 0
        habitat, lost = _halved(habitat), _halved(lost)


def _halved(values: np.ndarray) -> np.ndarray:
    values = np.pad(values, [(0, side % 2) for side in values.shape], "edge")
    values = values[::2] + values[1::2]
    return (values[:, ::2] + values[:, 1::2]) / 4


def _examples(habitat: np.ndarray, lost: np.ndarray, usual: float) -> tuple[np.ndarray, ...]:
    """The terms of some cells, and the habitat that each stands for as lost and as kept, in pieces."""
    random, gone, standing = np.random.default_rng(0), Places.of(lost > 0), Places.of(habitat > 0)
    piece = _pieces(gone, gone.within(patch_labels(lost > 0)))
    half, unit = (random.permutation(piece.max() + 1) % 2)[piece], lost.sum(dtype=float) / (piece.max() + 1)

    def sample(places: Places, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = len(places.rows)
        some = random.choice(count, min(count, MOST_EXAMPLES), replace=False)
        cells = np.array([places.rows[some], places.columns[some]])
        return cells, shares[*cells] * max(count / MOST_EXAMPLES, 1) / unit

    found = []
    for number in np.unique(half):
        later = gone.as_map(gone.within(lost) * (half == number))
        (first, went), (second, stayed) = sample(Places.of(later > 0), later), sample(standing, habitat)
        both = Places(lost.shape, *np.hstack([first, second]))
        terms = np.array(list(_terms(habitat + later, lost - later, usual / 2, both)))
        # The half stands for the whole, so that the hazard is that of all the past.
        found.append((terms, np.r_[2 * went, 0 * stayed], np.r_[0 * went, stayed]))
    return tuple(np.hstack(each) for each in zip(*found, strict=True))


def _pieces(gone: Places, patch: np.ndarray) -> np.ndarray:
    """A number for each lost cell's piece. Patches are cut, so that even a single clearing has two halves."""
    for width in PIECES:
        parts = [patch, gone.rows // width, gone.columns // width]
        numbers, piece = np.unique(np.ravel_multi_index(parts, np.max(parts, 1) + 1), return_inverse=True)
        if len(numbers) >= FEWEST_PIECES:
            break
    return piece


def _regression(terms: np.ndarray, went: np.ndarray, stayed: np.ndarray) -> np.ndarray:
    """The intercept and the weights. None is negative: the halves' patches seldom touch, which would
    otherwise teach it that the land beside a clearing is safe."""
    terms = np.vstack([np.ones(len(went)), terms])
    held = np.r_[0, np.full(len(terms) - 1, PRIOR**-2)]

    def misfit(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = weights @ terms
        value = (went + stayed) @ np.logaddexp(0, log_odds) - went @ log_odds + held @ weights**2 / 2
        return value, terms @ ((went + stayed) * special.expit(log_odds) - went) + held * weights

    bounds = [(None, None)] + [(0, None)] * (len(terms) - 1)
    best = optimize.minimize(misfit, np.zeros(len(terms)), jac=True, bounds=bounds, tol=1e-11)
    return best.x.round(2)  # so that machines whose last digits differ still agree


def _clump(places: Places, habitat: np.ndarray, risk: np.ndarray, lost: np.ndarray) -> float:
    """The smallest with which as much loss again is as compact as the past's."""
    amount, past = min(lost.sum(dtype=float), habitat.sum(dtype=float) / 2), _compactness(lost)
    log_risk = np.where(habitat > 0, np.log(risk), -np.inf)

    def compactness(clump: float) -> float:
        years, _ = years_gone(places, [Pressure(0, 1, amount, habitat, log_risk, clump)], [0, UNSIMULATED])
        return _compactness(places.as_map(habitat * np.isfinite(years)))

    return CLUMPS[bisect.bisect_left(CLUMPS, past, hi=len(CLUMPS) - 1, key=compactness)]


def _compactness(lost: np.ndarray) -> float:
    """The share of a lost cell's four neighbours that is lost too."""
    pairs = (lost[1:] * lost[:-1]).sum(dtype=float) + (lost[:, 1:] * lost[:, :-1]).sum(dtype=float)
    return float(pairs / max(2 * lost.sum(dtype=float), 1e-9))
