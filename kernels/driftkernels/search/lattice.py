"""Searches among grid cells, where the grid makes them cheaper than brute force. They run on the CPU.

Cells come as whole, non-negative `x` and `y` with a `group` each, ordered by group and then y.
"""

import math

import numpy as np
from scipy import fft

from driftkernels import threads
from driftkernels.compiled import cpu_loop

PAIRS_PER_FOURIER_CELL = 12  # as many pairs cost as much as one cell of a transform
LARGEST_TRANSFORM = 2**27  # cells
MOST_PAIRS = 10**12


def pairs_by_squared_distance(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, group: np.ndarray, reach: float
) -> np.ndarray:
    """At each squared distance up to reach², the weights' products summed over pairs within a group."""
    totals, rows = np.zeros(int(reach**2) + 1), int(reach)
    weights = weights.astype(np.float64)
    line = group * (int(y.max()) + rows + 1) + y
    partners = np.searchsorted(line, line + rows, side="right") - np.arange(len(line)) - 1
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    stops = np.append(starts[1:], len(group))
    widths = np.maximum.reduceat(x, starts) - np.minimum.reduceat(x, starts) + 1
    heights = y[stops - 1] - y[starts] + 1
    padded = (widths + np.minimum(widths, rows)).astype(float) * (heights + np.minimum(heights, rows))
    crowded = np.add.reduceat(partners, starts) > PAIRS_PER_FOURIER_CELL * padded + 10**5
    crowded &= padded <= LARGEST_TRANSFORM
    partners[np.repeat(crowded, stops - starts)] = 0
    if (pairs := int(partners.sum())) > MOST_PAIRS:
        raise OverflowError(f"{pairs:.1e} pairs of cells are more than the limit of {MOST_PAIRS:.0e}")
    for start, stop in zip(starts[crowded], stops[crowded], strict=True):
        totals += _autocorrelation(x[start:stop], y[start:stop], weights[start:stop], len(totals))

    def share(first: int) -> np.ndarray:
        sums = np.zeros(len(totals) + 1)
        _add_pairs(x, y, weights, partners, first, shares, sums)
        return sums[:-1]

    shares = threads.count() if pairs > 10**6 else 1
    return totals + sum(threads.each(share, range(shares)))


@cpu_loop
def _add_pairs(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    partners: np.ndarray,
    first: int,
    step: int,
    sums: np.ndarray,
) -> None:
    too_far = len(sums) - 1
    for one in range(first, len(x), step):
        for other in range(np.uint64(one + 1), np.uint64(one + 1 + partners[one])):
            dx, dy = min(abs(x[other] - x[one]), too_far), y[other] - y[one]
            sums[np.uint64(min(dx * dx + dy * dy, too_far))] += weights[one] * weights[other]


def _autocorrelation(x: np.ndarray, y: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    x, y = x - x.min(), y - y.min()
    dy, dx = (np.arange(-lag, lag + 1) for lag in (min(each.max(), math.isqrt(size - 1)) for each in (y, x)))
    shape = [
        fft.next_fast_len(int(each.max() + lags[-1] + 1), real=True) for each, lags in ((y, dy), (x, dx))
    ]
    image = np.zeros(shape)
    image[y, x] = weights
    spectrum = fft.rfft2(image, workers=threads.count())
    products = fft.irfft2(spectrum * spectrum.conj(), shape, workers=threads.count())[np.ix_(dy, dx)]
    # The weights are whole numbers, so rounding removes the transform's noise.
    sums = np.bincount((dy[:, None] ** 2 + dx**2).ravel(), np.rint(products).clip(0).ravel(), size)[:size]
    sums[0] = 0
    return sums / 2


def groups_within(
    x: np.ndarray, y: np.ndarray, group: np.ndarray, shape: tuple[int, int], radius: float
) -> np.ndarray:
    """For each cell of a grid, how many groups have a cell within the radius."""
    counts, last_seen = np.zeros(shape, np.int32), np.full(shape, -1, np.int32)
    half_widths = np.array(
        [math.isqrt(int(radius**2) - dy**2) for dy in range(-int(radius), int(radius) + 1)]
    )
    threads.each(
        lambda rows: _stamp(x, y, group, half_widths, rows.start, rows.stop, last_seen, counts),
        threads.spans(shape[0], least=64),
    )
    return counts


@cpu_loop
def _stamp(
    x: np.ndarray,
    y: np.ndarray,
    group: np.ndarray,
    half_widths: np.ndarray,
    top: int,
    bottom: int,
    last_seen: np.ndarray,
    counts: np.ndarray,
) -> None:
    radius = len(half_widths) // 2
    for cell in range(len(x)):
        mark = group[cell]
        for row in range(max(y[cell] - radius, top), min(y[cell] + radius + 1, bottom)):
            half = half_widths[row - y[cell] + radius]
            left, right = max(x[cell] - half, 0), min(x[cell] + half + 1, counts.shape[1])
            for column in range(np.uint64(left), np.uint64(right)):
                counts[row, column] += last_seen[row, column] != mark
                last_seen[row, column] = mark
