"""What the model gives exactly, at equilibrium.

A `sample` is the number of sampled individuals in each cell, by row and column.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse import linalg as sparse_linalg

from driftkernels.coalescence.landscape import (
    Infinite,
    KernelMap,
    Landscape,
    MatrixMap,
    NonSpatial,
    SpatiallyImplicit,
)
from driftkernels.sequential import rounded

MOST_CELLS = 1000
MOST_STATES = 20_000


def ewens_theta(individuals: int, speciation: float) -> float:
    return individuals * speciation / (1 - speciation) if speciation < 1 else math.inf


def ewens_richness(individuals: int, sampled: int, speciation: float) -> tuple[float, float]:
    """The mean and variance of the richness of a sample from a non-spatial community."""
    novel = 1 / (1 + np.arange(sampled) / ewens_theta(individuals, speciation))
    return float(novel.sum()), float((novel * (1 - novel)).sum())


def ewens_spectrum(individuals: int, sampled: int, speciation: float) -> np.ndarray:
    """The mean number of species with 1, 2, ... `sampled` individuals."""
    theta, abundance = ewens_theta(individuals, speciation), np.arange(1, sampled + 1)
    if theta == math.inf:
        return np.where(abundance == 1, float(sampled), 0.0)
    return theta / abundance * np.cumprod((sampled - abundance + 1) / (sampled - abundance + theta))


class Cells(NamedTuple):
    """The habitat cells of a bounded landscape, row by row."""

    habitat: np.ndarray  # where they are on the grid
    demes: np.ndarray
    turnover: np.ndarray
    parents: np.ndarray  # P(a -> b)
    speciates: np.ndarray

    def rates(self, speciation: float) -> tuple[np.ndarray, np.ndarray]:
        """A lineage's rate of speciating in each cell, and of moving from each to each."""
        chance = speciation * self.speciates
        return self.turnover * chance, (self.turnover * (1 - chance))[:, None] * self.parents


def cells(landscape: Landscape) -> Cells:
    match landscape:
        case NonSpatial(individuals):
            return cells(MatrixMap(np.array([[individuals]]), 1.0, sparse.csr_array([[1.0]])))
        case SpatiallyImplicit(local, metacommunity, migration):
            parents = np.array([[1 - migration, migration], [0, 1]])
            demes = np.array([local, metacommunity])
            return Cells(np.ones((1, 2), bool), demes, np.ones(2), parents, np.array([False, True]))
        case MatrixMap() | KernelMap(edges="closed" | "wrap"):
            habitat = landscape.demes > 0
            demes = landscape.demes[habitat]
            if len(demes) > MOST_CELLS:
                raise ValueError(f"exact theory takes up to {MOST_CELLS:,} habitat cells, not {len(demes):,}")
            weights = _dispersal(landscape) * demes
            if isinstance(landscape, KernelMap) and landscape.reproduction is not None:
                weights *= landscape.reproduction[habitat]
            turnover = np.broadcast_to(landscape.turnover, habitat.shape)[habitat]
            parents = weights / weights.sum(axis=1, keepdims=True)
            return Cells(habitat, demes, turnover, parents, np.ones(len(demes), bool))
    raise ValueError("exact theory by cell needs a landscape with no habitat beyond its edge")


def _dispersal(landscape: KernelMap | MatrixMap) -> np.ndarray:
    """D between habitat cells."""
    if isinstance(landscape, MatrixMap):
        habitat = np.flatnonzero(landscape.demes)
        return landscape.matrix[habitat][:, habitat].toarray()
    height, width = landscape.demes.shape
    dy, dx = (along - along[:, None] for along in np.nonzero(landscape.demes))
    if landscape.edges == "wrap":
        return rounded.wrapped_chances(landscape.kernel, height, width)[dy, dx]
    return rounded.chances(landscape.kernel, np.arange(height), np.arange(width))[abs(dy), abs(dx)]


def richness(landscape: Landscape, sample: np.ndarray, speciation: float) -> float:
    """Mean richness, from the linear system on the number of lineages in each cell."""
    grid = cells(landscape)
    speciating, moving = grid.rates(speciation)
    states = [tuple(int(count) for count in sample[grid.habitat])]
    numbers = {states[0]: 0}
    entries, new_species = [], []
    for row, counts in enumerate(states):  # it grows as states are reached
        new_species.append(speciating @ counts)
        for after, rate in _transitions(counts, grid.demes.tolist(), speciating.tolist(), moving.tolist()):
            if rate == 0 or after == counts:
                continue
            entries.append((rate, row, row))
            if any(after):
                if after not in numbers:
                    numbers[after] = len(states)
                    states.append(after)
                entries.append((-rate, row, numbers[after]))
        if len(states) > MOST_STATES:
            raise ValueError(f"exact richness takes up to {MOST_STATES:,} states; sample fewer individuals")
    rates, rows, columns = zip(*entries, strict=True)
    return float(sparse_linalg.spsolve(sparse.csc_array((rates, (rows, columns))), np.array(new_species))[0])


def _transitions(
    counts: tuple[int, ...], demes: list[int], speciating: list[float], moving: list[list[float]]
) -> list[tuple[tuple[int, ...], float]]:
    found = []
    for cell in itertools.compress(range(len(counts)), counts):
        others = (*counts[:cell], counts[cell] - 1, *counts[cell + 1 :])
        ending = speciating[cell]
        for parent, rate in enumerate(moving[cell]):
            taken = others[parent] / demes[parent]
            ending += rate * taken
            arrived = (*others[:parent], others[parent] + 1, *others[parent + 1 :])
            found.append((arrived, counts[cell] * rate * (1 - taken)))
        found.append((others, counts[cell] * ending))
    return found


def pair_identity(landscape: Landscape, speciation: float) -> np.ndarray:
    """The chance that two distinct individuals are one species, by pair of habitat cells."""
    grid = cells(landscape)
    moving = grid.rates(speciation)[1]
    size = len(moving)
    # Given each cell's gain from a merger, (1 - F[c, c]) / K[c], the identities F obey a Lyapunov equation.
    triangle, basis = linalg.schur(moving - np.diag(grid.turnover))

    def identities(gains: np.ndarray) -> np.ndarray:
        source = basis.T @ (moving * gains) @ basis
        solved, scale, _ = linalg.lapack.dtrsyl(triangle, triangle, -source - source.T, tranb="T")
        return basis @ solved @ basis.T / scale

    def balance(unlike: np.ndarray) -> np.ndarray:
        return unlike + identities(unlike / grid.demes).diagonal()

    system = sparse_linalg.LinearOperator((size, size), balance, dtype=float)
    unlike = sparse_linalg.gmres(system, np.ones(size), rtol=1e-12, restart=size, maxiter=3)[0]
    return identities(unlike / grid.demes)


def identity_at_offsets(landscape: Infinite, speciation: float, dy: np.ndarray, dx: np.ndarray) -> np.ndarray:
    """The chance that two distinct individuals are one species, by their cells' offsets `dy` and `dx`.

    It is (G(r) - δ(r)) / (K - 1 + G(0)), where G is the inverse Fourier transform of 1 / (1 - (1 - ν) p̂).
    The time it takes grows with the longest `dy` times the longest `dx`.
    """
    (ky, row_waves), (kx, column_waves) = (_cosine_transform(np.append(0, along)) for along in (dy, dx))
    weights = rounded.mixture(landscape.kernel)[1]
    axes = zip(rounded.axes(landscape.kernel), (ky, kx), strict=True)
    rows, columns = (_axis_transforms(sigmas, stay, k) for (sigmas, stay), k in axes)
    visits = np.zeros((len(row_waves), len(column_waves)))  # G - δ
    for part in np.array_split(np.arange(len(ky)), 1 + len(ky) * len(kx) // 2**22):
        step = (1 - speciation) * (rows[:, part].T * weights) @ columns
        visits += row_waves[:, part] @ ((step / (1 - step)) @ column_waves.T)
    return np.maximum(visits[1:, 1:], 0) / (landscape.deme + visits[0, 0])


def _cosine_transform(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wave numbers in (0, π), and the quadrature of cos(k x) / π over them for each offset x.

    Panels shrink towards 0, where the transform peaks. An FFT would need a torus many times σ / √ν across.
    """
    even = np.linspace(0, np.pi, 5 + int(np.abs(offsets).max()) // 4)
    edges = np.concatenate([[0], even[1] / 2.0 ** np.arange(40, 0, -1), even[1:]])
    nodes, weights = special.roots_legendre(16)
    halves = np.diff(edges)[:, None] / 2
    k = (edges[:-1, None] + halves * (nodes + 1)).ravel()
    return k, np.cos(np.outer(offsets, k)) * (halves * weights).ravel() / np.pi


def _axis_transforms(sigmas: np.ndarray, stay: float, k: np.ndarray) -> np.ndarray:
    """The characteristic function of one rounded axis, for each normal of the kernel's mixture."""
    narrow = 3  # the aliases of a wider normal are below exp(-44)
    offsets = np.arange(-narrow * rounded.SIGMAS, narrow * rounded.SIGMAS + 1)
    waves, box = np.cos(np.outer(offsets, k)), np.sinc(k / (2 * np.pi))
    return np.array(
        [
            rounded.axis(sigma, offsets, stay) @ waves
            if sigma < narrow
            else np.exp(-((sigma * k) ** 2) / 2) * box
            + (rounded.axis(sigma, offsets, stay) - rounded.axis(sigma, offsets)) @ waves
            for sigma in sigmas
        ]
    )


def simpson(landscape: Landscape, sample: np.ndarray, speciation: float) -> float:
    """The chance that two distinct sampled individuals are one species."""
    if isinstance(landscape, Infinite):
        dy, dx = (abs(along - along[:, None]) for along in np.nonzero(sample))
        by_offset = identity_at_offsets(landscape, speciation, *map(np.arange, sample.shape))
        counts, identity = sample[sample > 0], by_offset[dy, dx]
    else:
        counts, identity = sample[cells(landscape).habitat], pair_identity(landscape, speciation)
    total = float(counts.sum())
    return float((counts @ identity @ counts - counts @ identity.diagonal()) / (total * (total - 1)))
