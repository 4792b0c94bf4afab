import itertools

import numpy as np
import pytest
from scipy import sparse

from driftkernels.coalescence.landscape import (
    Clark2Dt,
    Infinite,
    KernelMap,
    MatrixMap,
    NonSpatial,
    Normal,
    SpatiallyImplicit,
)
from driftlab.validation import theory

DEMES = np.array([[2, 0], [1, 3]])
TURNOVER = np.array([[1.0, 0], [0.3, 4]])
MATRIX = np.array([[3.0, 0, 1, 0], [0, 0, 0, 0], [0, 0, 1, 2], [1, 0, 0, 5]])
SMALL_MAP = MatrixMap(DEMES, TURNOVER, sparse.csr_array(MATRIX))


def richness_by_slot(demes, turnover, parents, speciation, start):
    """The model as it is stated: one equation for each set of occupied slots."""
    cell_of = np.repeat(np.arange(len(demes)), demes)
    system, species = np.zeros((2 ** len(cell_of),) * 2), np.zeros(2 ** len(cell_of))
    system[0, 0] = 1
    for occupied, (slot, cell) in itertools.product(range(len(system)), enumerate(cell_of)):
        if occupied >> slot & 1:
            others, rate, chance = occupied ^ 1 << slot, turnover[cell], speciation[cell]
            system[occupied, occupied] += rate
            system[occupied, others] -= rate * chance
            species[occupied] += rate * chance
            for target, parent in enumerate(cell_of):
                weight = parents[cell][parent] / demes[parent]
                system[occupied, others | 1 << target] -= rate * (1 - chance) * weight
    return np.linalg.solve(system, species)[sum(1 << slot for slot in start)]


def small_map_by_slot(speciation, start):
    parents = [[6 / 7, 1 / 7, 0], [0, 1 / 7, 6 / 7], [2 / 17, 0, 15 / 17]]
    return richness_by_slot([2, 1, 3], [1, 0.3, 4], parents, [speciation] * 3, start)


def hoppe_urn(theta, sampled):
    """The chance of each list of abundances, by adding individuals one at a time."""
    chances = {(): 1.0}
    for drawn in range(sampled):
        grown = {}
        for abundances, chance in chances.items():
            for at, weight in enumerate([*abundances, theta]):
                after = [*abundances, 0]
                after[at] += 1
                key = tuple(sorted(filter(None, after)))
                grown[key] = grown.get(key, 0) + chance * weight / (theta + drawn)
        chances = grown
    return chances


@pytest.mark.parametrize("speciation", [1e-6, 0.2, 0.9])
def test_ewens_is_hoppes_urn_and_the_model(speciation):
    chances = hoppe_urn(theory.ewens_theta(7, speciation), 5)
    mean = sum(chance * len(key) for key, chance in chances.items())
    variance = sum(chance * (len(key) - mean) ** 2 for key, chance in chances.items())
    spectrum = [sum(chance * key.count(size) for key, chance in chances.items()) for size in range(1, 6)]
    assert theory.ewens_richness(7, 5, speciation) == pytest.approx((mean, variance))
    assert theory.ewens_spectrum(7, 5, speciation) == pytest.approx(spectrum)
    assert mean == pytest.approx(richness_by_slot([7], [1], [[1]], [speciation], range(5)))
    assert mean == pytest.approx(theory.richness(NonSpatial(7), np.array([[5]]), speciation))


def test_certain_speciation_leaves_only_singletons():
    assert theory.ewens_richness(9, 4, 1.0) == (4, 0)
    assert theory.ewens_spectrum(9, 4, 1.0).tolist() == [4, 0, 0, 0]
    assert theory.richness(SMALL_MAP, DEMES, 1.0) == pytest.approx(6)
    assert theory.simpson(SMALL_MAP, DEMES, 1.0) == 0


@pytest.mark.parametrize("speciation", [1e-5, 0.1])
def test_a_small_map_matches_the_equations_by_slot(speciation):
    assert theory.richness(SMALL_MAP, DEMES, speciation) == pytest.approx(
        small_map_by_slot(speciation, range(6))
    )
    pairs = list(itertools.combinations([0, 2, 3, 4], 2))
    identity = np.mean([2 - small_map_by_slot(speciation, pair) for pair in pairs])
    assert theory.simpson(SMALL_MAP, np.array([[1, 0], [1, 2]]), speciation) == pytest.approx(identity)


def test_spatially_implicit_matches_the_equations_by_slot():
    landscape, sample = SpatiallyImplicit(3, 4, 0.2), np.array([[3, 0]])
    model = [3, 4], [1, 1], [[0.8, 0.2], [0, 1]], [0, 0.1]
    assert theory.richness(landscape, sample, 0.1) == pytest.approx(richness_by_slot(*model, range(3)))
    assert theory.simpson(landscape, sample, 0.1) == pytest.approx(2 - richness_by_slot(*model, range(2)))


@pytest.mark.parametrize(
    ("kernel", "deme", "tolerance"),
    [(Normal(0.7), 1, 1e-6), (Normal(0.4), 5, 1e-9), (Clark2Dt(2.0, 4.0), 2, 1e-4)],
)
def test_the_plane_is_a_torus_too_wide_to_go_round(kernel, deme, tolerance):
    torus = theory.pair_identity(KernelMap(np.full((15, 15), deme), 1.0, kernel, "wrap"), 0.4)[0]
    plane = theory.identity_at_offsets(Infinite(kernel, deme), 0.4, np.arange(3), np.arange(4))
    assert plane == pytest.approx(torus.reshape(15, 15)[:3, :4], abs=tolerance)


def test_identity_falls_with_the_logarithm_of_distance_at_rare_speciation():
    """Malécot's law: between σ and σ / √ν, G loses 1 / (π s²) for each e-fold, with s² an axis' variance."""
    landscape = Infinite(Normal(4.0), 1)
    home, near, far = theory.identity_at_offsets(landscape, 1e-12, [0], [0, 100, 1000])[0]
    assert (near - far) / (1 - home) == pytest.approx(np.log(10) / (np.pi * (16 + 1 / 12)), rel=1e-4)


def test_without_dispersal_each_cell_is_a_community_of_its_own():
    identity = theory.identity_at_offsets(Infinite(Normal(0.0), 6), 0.1, [0], [0, 1, 50])[0]
    assert identity == pytest.approx([1 / (1 + theory.ewens_theta(6, 0.1)), 0, 0], abs=1e-10)


def test_what_is_too_large_or_unbounded_is_refused():
    with pytest.raises(ValueError, match="habitat cells"):
        theory.cells(KernelMap(np.ones((40, 40), int), 1.0, Normal(1.0)))
    with pytest.raises(ValueError, match="states"):
        theory.richness(NonSpatial(10**6), np.array([[10**5]]), 0.1)
    with pytest.raises(ValueError, match="beyond its edge"):
        theory.cells(KernelMap(DEMES, 1.0, Normal(1.0), "infinite"))
