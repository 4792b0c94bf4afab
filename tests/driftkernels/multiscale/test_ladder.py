"""A rung against the model's own linear systems, with no sampling error on either side."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage, sparse

from driftkernels import threads
from driftkernels.coalescence.landscape import (
    Clark2Dt,
    Infinite,
    KernelMap,
    MatrixMap,
    Noise,
    NoiseField,
    Normal,
)
from driftkernels.multiscale import graph as graphs
from driftkernels.multiscale.graph import NoLadder
from driftkernels.multiscale.ladder import build
from driftkernels.multiscale.mixture import mixture_of
from driftkernels.sequential import rounded
from driftlab.validation import theory

FIELD = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(9, 44)), 1.5)
PATCHY = 6 * (FIELD > 0).astype(np.int64)
UNEVEN = PATCHY * (1 + np.arange(44) % 5)
TURNOVER = np.tile(np.linspace(0.5, 2, 44), (9, 1))
CHAIN = sparse.csr_array(sparse.diags_array([1.0, 6.0, 1.05], offsets=[-1, 0, 1], shape=(60, 60)))


def laplacian(graph):
    return (
        np.diag(graph.degrees())
        - sparse.csr_array((graph.conductance, graph.targets, graph.starts), (graph.nodes,) * 2).toarray()
    )


def rung_for(ladder, speciation):
    """The rung that is in use when half a lineage's life is over, and each lowest node's place on it."""
    nodes = np.arange(len(ladder.places))
    for rung in ladder.rungs:
        if 64 * rung.scale < 0.5 / speciation:
            graph, nodes = rung.graph, rung.parents[nodes]
    return graph, nodes


def pair_identity(graph, speciation):
    """The chance that lineages in two nodes merge before either speciates."""
    one, same = sparse.eye_array(graph.nodes), np.eye(graph.nodes).ravel()
    rates = sparse.csr_array((laplacian(graph) + speciation * np.diag(graph.births)) / graph.mass[:, None])
    merging = same * np.repeat(1 / (graph.contact * graph.mass), graph.nodes)
    system = sparse.kron(rates, one) + sparse.kron(one, rates) + sparse.diags_array(merging)
    return sparse.linalg.spsolve(system.tocsc(), merging).reshape(graph.nodes, -1)


def assert_pair_identity(landscape, speciation):
    ladder = build(landscape)
    graph, nodes = rung_for(ladder, speciation)
    y, x = graphs.habitat_of(landscape.demes)
    assert graph.nodes < len(x) / 3
    homes = nodes[np.searchsorted(ladder.places, graphs.places(x, y, *ladder.bits))]
    shares = np.bincount(homes, landscape.demes[y, x]) / landscape.demes.sum()
    expected = theory.simpson(landscape, landscape.demes, speciation)
    assert 0.05 < expected < 0.9
    assert shares @ pair_identity(graph, speciation) @ shares == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("landscape", "speciation"),
    [
        (KernelMap(PATCHY, 1.0, Normal(1.2)), 2e-4),
        (KernelMap(PATCHY, 1.0, Normal(0.8)), 1e-6),
        (KernelMap(30 * np.array([[1, 2, 1, 1, 0, 0, 0, 1, 1, 1]] * 2), 1.0, Normal(0.5)), 1e-12),
        (KernelMap(UNEVEN, TURNOVER, Normal(0.9, 1.5), "wrap"), 1e-4),
        (KernelMap(PATCHY * 5, 0.1, Normal(0.4)), 1e-5),
        (KernelMap(PATCHY, 1.0, Clark2Dt(1.0, 2.0)), 2e-4),
        (KernelMap(UNEVEN, 1.0, Clark2Dt(0.1, 1.0, 1.3, 0.7, 0.6), "wrap"), 1e-4),
        (KernelMap(np.tile(UNEVEN[3:5], 2), 1.0, Clark2Dt(0.15), "wrap"), 1e-4),
        (MatrixMap(np.full((1, 60), 50), 1.0, CHAIN), 1e-4),
    ],
)
def test_two_lineages_on_a_rung_are_as_often_one_species_as_in_the_model(landscape, speciation):
    assert_pair_identity(landscape, speciation)


@pytest.mark.parametrize("kernel", [Normal(1.0), Clark2Dt(1.0, 0.8)])
def test_endless_habitat_around_a_uniform_map_makes_it_the_plane(kernel, monkeypatch):
    monkeypatch.setattr("driftkernels.multiscale.ladder.LAST_SCALE", 5)
    speciation, deme = 1e-6, 2
    ladder = build(KernelMap(np.full((3, 5), deme), 1.0, kernel, "infinite"))
    graph, nodes = rung_for(ladder, speciation)
    y, x = 8 * np.indices((3, 3)).reshape(2, -1) - 8  # each node's contact is an estimate, with some noise
    homes = nodes[np.searchsorted(ladder.places, graphs.places(x, y, *ladder.bits))]
    edges = sparse.csr_array((graph.conductance, graph.targets, graph.starts))
    system = sparse.diags_array(graph.degrees() + speciation * graph.births) - edges
    scaling, every = sparse.diags_array(1 / system.diagonal()), np.arange(graph.nodes)
    green = [sparse.linalg.cg(system, 1.0 * (every == home), M=scaling)[0][home] for home in homes]
    # Two lineages in one place escape each other with the chance contact / (contact + G / 2).
    found = np.mean(graph.contact[homes] + np.array(green) / 2)
    alike = theory.identity_at_offsets(Infinite(kernel, deme), speciation, np.zeros(1), np.zeros(1)).item()
    assert found == pytest.approx(1 / (2 * deme * (1 - alike)), rel=0.02)


@pytest.mark.parametrize(
    "kernel", [Normal(0.3, 4.0), Clark2Dt(2.0), Clark2Dt(0.1, 0.1), Clark2Dt(9.0, 20.0, 0.5, 0.8)]
)
def test_a_mixture_has_the_chances_of_its_kernel(kernel):
    mixture = mixture_of(kernel)
    found = sum(
        share * np.outer(mixture.steps(at, 1, 4), mixture.steps(at, 0, 4))
        for at, share in enumerate(mixture.shares)
    )
    expected = rounded.chances(kernel, np.arange(-4, 5), np.arange(-4, 5))
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-9)


@settings(max_examples=8)
@given(
    arrays(
        np.int64, st.tuples(st.integers(1, 9), st.integers(1, 9)), elements=st.sampled_from([0, 1, 3, 10**6])
    ),
    st.sampled_from(
        [Normal(0.0), Normal(0.1), Normal(0.7), Normal(9.0), Clark2Dt(0.01, 0.1), Clark2Dt(5.0, 3.0)]
    ),
    st.sampled_from(["closed", "wrap"]),
)
def test_every_rung_is_reversible_and_keeps_the_whole_mass(demes, kernel, edges):
    demes[0, 0] = 1
    rungs = build(KernelMap(demes, 1.0, kernel, edges)).rungs
    for rung in rungs:
        conductances = -laplacian(rung.graph)
        np.testing.assert_allclose(conductances, conductances.T, rtol=1e-6)
        assert np.isfinite(rung.graph.contact).all() and (rung.graph.conductance > 0).all()
        assert rung.graph.mass.sum() == pytest.approx(rungs[0].graph.mass.sum())


def test_threads_change_no_bit(monkeypatch):
    monkeypatch.setattr(graphs, "WORTH_A_THREAD", 2000)
    landscape = KernelMap(np.tile(UNEVEN, (3, 1)), 1.0, Clark2Dt(1.0))
    with threads.limit(1):
        alone = build(landscape)
    with threads.limit(3):
        shared = build(landscape)
    np.testing.assert_equal([rung.graph for rung in alone.rungs], [rung.graph for rung in shared.rungs])


RING = MatrixMap(np.ones((1, 3), np.int64), 1.0, sparse.csr_array([[1.0, 2, 1], [1, 1, 2], [2, 1, 1]]))


@pytest.mark.parametrize(
    ("landscape", "cause"),
    [
        (RING, "more lineages go round one way"),
        (
            replace(RING, matrix=sparse.csr_array(np.tri(3))),
            r"\(x 0, y 0\) and \(x 1, y 0\), dispersal goes one way",
        ),
        (Noise(Normal(1.0), NoiseField(0.5, 0.1)), "no ladder"),
    ],
)
def test_a_landscape_with_no_ladder_is_refused(landscape, cause):
    with pytest.raises(NoLadder, match=cause):
        build(landscape)


def test_a_window_of_real_forest_keeps_its_pair_identity(data):
    rasterio = pytest.importorskip("rasterio")
    with rasterio.open(data / "guadeloupe/fcc123.tif") as raster:
        forest = raster.read(1, window=((1150, 1190), (1255, 1300))) == 3
    assert_pair_identity(KernelMap(41 * forest.astype(np.int64), 1.0, Normal(1.36)), 1e-4)
