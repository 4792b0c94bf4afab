import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from driftkernels import threads
from driftkernels.coalescence import noise
from driftkernels.coalescence.landscape import (
    Clark2Dt,
    Infinite,
    KernelMap,
    MatrixMap,
    Noise,
    NoiseField,
    NonSpatial,
    Normal,
    SpatiallyImplicit,
)
from driftkernels.compiled import cpu_kernel
from driftkernels.sequential import Simulator, simulate
from driftlab.validation import theory

DEMES = np.array([[4, 0, 1], [1, 2, 3]])
TURNOVER = np.array([[1.0, 0, 5], [0.2, 2, 1]])
WEIGHTS = np.arange(36.0).reshape(6, 6) % 5 * np.outer(DEMES > 0, DEMES > 0)
ISOLATED = np.kron(np.full((3, 3), 2), [[1, 0], [0, 0]])
UNEVEN = np.array([[1, 10, 1, 0, 100, 10**6], [2, 0, 1, 3, 1000, 1]])
WIDE = np.random.default_rng(0).integers(1, 4, (14, 14))


def runs(landscape, sample, speciation, replicates=3000):
    y, x = np.nonzero(sample)
    simulator = Simulator(landscape)
    return [simulator.run(x, y, sample[y, x], speciation, 1, replicate) for replicate in range(replicates)]


def richness(species):
    return len(set(species))


def simpson(species):
    abundances = np.bincount(species)
    return abundances @ (abundances - 1) / (len(species) * (len(species) - 1))


def assert_mean(values, expected, variance=0.0):
    assert abs(np.mean(values) - expected) < 4.5 * math.sqrt(np.var(values) / len(values) + variance)


@pytest.mark.parametrize(
    ("landscape", "sample", "speciation"),
    [
        (NonSpatial(10), [[10]], 0.2),
        (NonSpatial(2**40), [[50]], 1e-12),
        (SpatiallyImplicit(8, 20, 0.2), [[8, 0]], 0.1),
        (SpatiallyImplicit(8, 20, 0.2), [[8, 0]], 1.0),
        (SpatiallyImplicit(8, 20, 1.0), [[8, 0]], 0.1),
        (MatrixMap(DEMES, TURNOVER, sparse.csr_array(WEIGHTS)), DEMES, 0.05),
        (KernelMap(DEMES, TURNOVER, Normal(0.6)), DEMES, 0.05),
        (KernelMap(DEMES, TURNOVER, Normal(0.6), "wrap"), DEMES, 0.05),
        (KernelMap(DEMES, 1.0, Normal(1e9)), DEMES, 0.05),
        (KernelMap(DEMES, TURNOVER, Normal(0.0), "wrap"), DEMES, 0.05),
        (KernelMap(DEMES, TURNOVER, Clark2Dt(0.3, 1e-3)), DEMES, 0.05),
        (KernelMap(DEMES, TURNOVER, Clark2Dt(0.3, 0.05), "wrap"), DEMES, 0.05),
    ],
)
def test_richness_is_the_exact_one(landscape, sample, speciation):
    sample = np.array(sample)
    found = [richness(species) for species in runs(landscape, sample, speciation)]
    assert_mean(found, theory.richness(landscape, sample, speciation))


@pytest.mark.parametrize(
    ("landscape", "sample", "speciation"),
    [
        (Infinite(Normal(0.7)), np.ones((4, 4), int), 0.02),
        (Infinite(Normal(0.3), 5), np.full((2, 2), 3), 0.02),
        (Infinite(Clark2Dt(0.5), 2), np.full((3, 3), 2), 0.02),
        (Infinite(Clark2Dt(0.01, 0.05)), np.ones((4, 4), int), 0.02),
        (KernelMap(ISOLATED, 1.0, Normal(0.3)), ISOLATED, 1e-6),
        (KernelMap(UNEVEN, 1.0, Normal(0.6)), np.minimum(UNEVEN, 2), 0.01),
        (KernelMap(UNEVEN, 1.0, Clark2Dt(0.01, 3.0), "wrap"), np.minimum(UNEVEN, 2), 0.01),
        (KernelMap(WIDE, 4.0 / WIDE, Normal(1.0)), WIDE * (np.arange(14) < 1), 0.05),
        (KernelMap(WIDE, 4.0 / WIDE, Clark2Dt(1.0), "wrap"), WIDE * (np.arange(14) < 1), 0.05),
    ],
)
def test_simpsons_index_is_the_exact_one(landscape, sample, speciation):
    found = [simpson(species) for species in runs(landscape, sample, speciation)]
    assert_mean(found, theory.simpson(landscape, sample, speciation))


def ring_by_ring(slots, deme, turnover, kernel, largest, speciation, draw):
    """The richness of one run of the model as it is stated, skipping nothing."""
    slots, species = list(slots), 0
    while slots:
        x, y, _ = slots.pop(draw.choices(range(len(slots)), [turnover(x, y) for x, y, _ in slots])[0])
        if draw.random() < speciation:
            species += 1
            continue
        while True:
            sigma = getattr(kernel, "sigma", 0) or math.sqrt(kernel.shape / draw.gammavariate(kernel.tail, 2))
            parent = round(draw.gauss(x, sigma)), round(draw.gauss(y, sigma))
            if draw.random() * largest < deme(*parent):
                break
        slots = list(dict.fromkeys([*slots, (*parent, draw.randrange(deme(*parent)))]))
    return species


def assert_like_the_model(landscape, sample, *model):
    slots = [(x, y, slot) for (y, x), count in np.ndenumerate(sample) for slot in range(count)]
    draw = random.Random(2)
    plain = [ring_by_ring(slots, *model, 0.1, draw) for _ in range(1500)]
    found = [richness(species) for species in runs(landscape, sample, 0.1)]
    assert_mean(found, np.mean(plain), np.var(plain) / len(plain))


@pytest.mark.parametrize("kernel", [Normal(0.5), Clark2Dt(0.2)])
def test_infinite_edges_have_the_mean_deme_and_turnover(kernel):
    def on_map(values, outside):
        return lambda x, y: values[y, x].item() if 0 <= x < 3 and 0 <= y < 2 else outside

    landscape = KernelMap(DEMES, TURNOVER, kernel, "infinite")
    assert_like_the_model(landscape, DEMES, on_map(DEMES, 2), on_map(TURNOVER, 1.84), kernel, 4)


def test_a_dense_cell_draws_lineages_back_from_beyond_an_infinite_edge():
    demes = np.array([[1, 1, 1], [1, 1, 40]])
    padded = KernelMap(np.pad(demes, 7, constant_values=8), 1.0, Normal(0.9))
    sample = np.minimum(demes, 4)
    found = [
        simpson(run) for run in runs(KernelMap(demes, 1.0, Normal(0.9), "infinite"), sample, 0.1, 20_000)
    ]
    assert_mean(found, theory.simpson(padded, np.pad(sample, 7), 0.1))


@pytest.mark.parametrize(("coverage", "kernel"), [(0.5, Normal(0.5)), (0.01, Clark2Dt(0.5))])
def test_noise_keeps_lineages_in_its_habitat(coverage, kernel):
    field = NoiseField(coverage, scale=0.2, octaves=2)
    tables, is_habitat = noise.tabulate(field), cpu_kernel(noise.is_habitat)
    sample = np.array([[is_habitat(tables, x, y) for x in range(60)] for y in range(60)], int)
    sample *= sample.cumsum().reshape(60, 60) <= 8
    window = {(x, y): int(is_habitat(tables, x, y)) for x in range(-20, 80) for y in range(-20, 80)}

    def deme(x, y):
        return window[x, y] if (x, y) in window else int(is_habitat(tables, x, y))

    assert_like_the_model(Noise(kernel, field), sample, deme, lambda x, y: 1, kernel, 1)


def test_cells_that_never_meet_finish_at_the_rarest_speciation():
    demes = np.kron(np.full((4, 4), 3), np.pad([[1]], 4))
    for edges in ("closed", "wrap", "infinite"):
        (species,) = runs(KernelMap(demes, 1.0, Normal(0.3), edges), demes, 1e-12, replicates=1)
        assert species.tolist() == np.repeat(np.arange(0, 48, 3), 3).tolist()


@given(st.lists(st.integers(0, 5), min_size=6, max_size=6), st.floats(1e-3, 1), st.integers(0, 2**63 - 1))
def test_a_species_is_labelled_by_its_first_individual(counts, speciation, seed):
    y, x = np.divmod(np.arange(6), 3)
    species = simulate(Infinite(Normal(1.0), 5), x - 2**31, y, counts, speciation, seed, 0)
    labels, firsts = np.unique(species, return_index=True)
    assert len(species) == sum(counts)
    assert labels.tolist() == firsts.tolist()


def test_a_run_depends_on_its_seed_and_replicate_and_not_on_threads():
    simulator = Simulator(KernelMap(WIDE, 1.0, Normal(1.0)))
    y, x = np.nonzero(WIDE)

    def run(key):
        return simulator.run(x, y, WIDE[y, x], 0.05, *key).tobytes()

    keys = [(0, 0), (0, 1), (1, 0), (1, 1)]
    with threads.limit(4):
        together = threads.each(run, keys)
    assert together == [run(key) for key in keys]
    assert len(set(together)) == 4


def test_an_impossible_run_is_refused():
    with pytest.raises(ValueError, match=r"\(1, 0\) holds fewer"):
        simulate(KernelMap(DEMES, 1.0, Normal(1.0)), [0, 1], [0, 0], [1, 1], 0.1, 0, 0)
    with pytest.raises(ValueError, match="speciation is 0"):
        simulate(NonSpatial(5), [0], [0], [5], 0.0, 0, 0)
