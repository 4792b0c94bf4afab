"""A synthetic likelihood: the statistics' distribution at any value of the keys, learnt from simulations.

Keys are given as shares of their log-uniform priors, so the prior is uniform on the unit cube. Unlike the
adjustment of accepted draws by regression, this keeps curved ridges and second peaks, and stays in the prior.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

FIRST_TAILS, TAILS = 30, 10  # Student's degrees of freedom, for the first block and for the others
LEAST_SPREAD = 1e-3  # of a statistic at one place, over its spread across the prior
CANDIDATES = 1 << 14
AT_ONCE = 256  # simulations whose neighbourhoods are held in memory


def spread_over(keys: int, count: int, seed: int) -> np.ndarray:
    """Points that fill the unit cube evenly. A larger count starts with the same ones."""
    sequence = qmc.Sobol(keys, seed=np.random.default_rng(seed))
    return sequence.random_base2((count - 1).bit_length())[:count]


class Likelihood:
    """Around each simulation, the statistics have a quadratic mean and one covariance.

    Each of the `blocks` of statistics has Student's distribution, given the blocks before it. So a block that
    the model cannot make loses weight, and does not drag the fit away from the others.
    """

    def __init__(self, shares: np.ndarray, statistics: np.ndarray, blocks: Sequence[int]) -> None:
        self.shares, self.tree = shares, KDTree(shares)
        self.centre, self.scale = statistics.mean(axis=0), statistics.std(axis=0)
        self.scale[self.scale < 1e-9] = np.inf  # a statistic that never varies says nothing
        self.blocks = np.equal.outer(blocks, np.unique(blocks)).astype(float)
        self.tails = np.where(np.unique(blocks) == blocks[0], FIRST_TAILS, TAILS)
        values, count = (statistics - self.centre) / self.scale, len(shares)
        parts = np.array_split(np.arange(count), -(-count // AT_ONCE))
        near = max(round(count**0.7), 8 * _terms(shares[0]).size)
        self.means, misses = map(
            np.concatenate, zip(*(self._mean(at, values, near) for at in parts), strict=True)
        )
        wider = max(near * min(2, len(blocks)), 20 * len(blocks))  # covariances need more than a variance
        factors = np.linalg.cholesky(np.concatenate([self._covariance(at, misses, wider) for at in parts]))
        self.whitening = np.linalg.inv(factors)
        self.volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)

    def _neighbours(self, at: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """With Epanechnikov's weights. Each simulation is its own first neighbour."""
        distances, near = self.tree.query(self.shares[at], min(count, len(self.shares)))
        return near, 1 - (distances / distances[:, -1:]) ** 2

    def _mean(self, at: np.ndarray, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients, and how far each simulation is from what its neighbours alone predict."""
        near, weights = self._neighbours(at, count)
        terms = _terms(self.shares[near] - self.shares[at, None])
        weighted = (terms * weights[..., None]).mT
        inverse = np.linalg.inv(weighted @ terms)
        means = inverse @ (weighted @ values[near])
        return means, (values[at] - means[:, 0]) / (1 - inverse[:, 0, :1])

    def _covariance(self, at: np.ndarray, misses: np.ndarray, count: int) -> np.ndarray:
        near, weights = self._neighbours(at, count)
        weighted = misses[near] * (weights / weights.sum(axis=1, keepdims=True))[..., None]
        return weighted.mT @ misses[near] + LEAST_SPREAD**2 * np.eye(misses.shape[1])

    def _at(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nearest = self.tree.query(shares)[1]
        mean = np.einsum("nt,nts->ns", _terms(shares - self.shares[nearest]), self.means[nearest])
        return mean, self.whitening[nearest], self.volumes[nearest]

    def _log(
        self, values: np.ndarray, mean: np.ndarray, whitening: np.ndarray, volume: np.ndarray
    ) -> np.ndarray:
        squares = np.einsum("nij,nj->ni", whitening, values - mean) ** 2 @ self.blocks
        return -volume - np.log1p(squares / self.tails) @ (self.tails + self.blocks.sum(axis=0)) / 2

    def draws(self, censuses: np.ndarray, count: int, moves: int, rng: np.random.Generator) -> np.ndarray:
        """From the posterior of each row of statistics, by census, draw and key.

        Each draw is picked from candidates all over the prior, and then makes its own Metropolis moves.
        """
        values, keys = (censuses - self.centre) / self.scale, self.shares.shape[1]
        candidates = spread_over(keys, CANDIDATES, int(rng.integers(1 << 62)))
        everywhere, picked = self._at(candidates), []
        for census in values:
            logs = self._log(census, *everywhere)
            weights = np.exp(logs - logs.max())
            picked.append(rng.choice(candidates, count, p=weights / weights.sum()))
        shares, values = np.concatenate(picked), values.repeat(count, axis=0)
        logs = self._log(values, *self._at(shares))
        for _ in range(moves):
            lengths = 10 ** rng.uniform(-2.5, -0.7, (len(shares), 1))
            tried = 1 - np.abs(1 - (shares + lengths * rng.normal(size=shares.shape)) % 2)  # reflected
            new = self._log(values, *self._at(tried))
            taken = rng.exponential(size=len(new)) > logs - new
            shares[taken], logs[taken] = tried[taken], new[taken]
        return shares.reshape(len(censuses), count, keys)


def _terms(offsets: np.ndarray) -> np.ndarray:
    """Of a quadratic, the constant first."""
    linear = [np.ones(offsets.shape[:-1]), *np.moveaxis(offsets, -1, 0)]
    return np.stack([a * b for a, b in itertools.combinations_with_replacement(linear, 2)], axis=-1)
