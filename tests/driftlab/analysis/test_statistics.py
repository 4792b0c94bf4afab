import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from tests.driftlab.analysis.drawn import drawn, measured, of_individuals, site_of

from driftkernels.coalescence.landscape import KernelMap, Normal
from driftkernels.search import lattice
from driftlab.analysis.statistics import nearest_conspecific
from driftlab.analysis.suite import analyse
from driftlab.maps.grid import Grid
from driftlab.maps.projections import PLANE
from driftlab.runtime.errors import InputError
from driftlab.study.analyses import Analysis, RichnessMap

# a has 5 individuals, b 2, and c and d 1 each.
TINY = drawn(
    "aa a . b",
    "a  c . bd",
    ".  . a .",
)


def map_under(community, edges="closed"):
    demes = np.zeros((community.y.max() + 1, community.x.max() + 1), np.int64)
    np.add.at(demes, (community.y, community.x), community.individuals)
    return KernelMap(demes, 1.0, Normal(1), edges), Grid(demes.shape)


def test_abundances_by_hand():
    assert measured("rank_abundance", TINY).abundance.values.tolist() == [5, 2, 1, 1]
    assert measured("octaves", TINY).species.values.tolist() == [2, 1, 1]
    edges = drawn(" ".join(letter * count for letter, count in zip("abcd", (3, 4, 7, 8), strict=True)))
    assert measured("octaves", edges).species.values.tolist() == [0, 1, 2, 1]


def test_species_area_by_hand():
    curve = measured("species_area", TINY)
    assert curve.side.values.tolist() == [1, 2, 4]
    # Quadrats of side 2 leave the last row out.
    assert curve.richness.values.tolist() == [8 / 7, 2, 4]
    assert curve.area.values.tolist() == [1, 3, 7]
    assert curve.individuals.values.tolist() == [9 / 7, 4, 9]


def test_similarity_by_hand():
    curve = measured("similarity", TINY, distances=[0, 1, 1.5])
    assert curve.pairs.values.tolist() == [2, 8, 6]
    assert curve.similarity.values.tolist() == [1 / 2, 5 / 8, 1 / 6]
    np.testing.assert_allclose(curve.mean_distance, [0, 1, math.sqrt(2)])


def test_nearest_conspecifics_by_hand():
    curve = measured("nearest_conspecific", TINY, distances=[0, 1, 2, 3])
    assert curve.share.values.tolist() == [2 / 7, 6 / 7, 6 / 7, 1]
    assert curve.mean_nearest == pytest.approx((4 + math.sqrt(5)) / 7)


def test_patches_by_hand():
    patches = measured("patches", TINY, *map_under(TINY), diagonal=False)
    assert patches.individuals.values.tolist() == [5, 3, 1]
    assert patches.richness.values.tolist() == [2, 2, 1]
    assert patches.endemics.values.tolist() == [1, 2, 0]
    assert (patches.alpha, patches.gamma, patches.beta) == pytest.approx((5 / 3, 4, 12 / 5))
    assert measured("patches", TINY, *map_under(TINY)).cells.values.tolist() == [7]
    assert measured("patches", TINY, *map_under(TINY, "wrap"), diagonal=False).cells.values.tolist() == [6, 1]


def test_a_species_outside_the_labelled_patches_is_not_endemic():
    labels = np.array([[7, 7, 0, 0], [7, 7, 0, 3], [0, 0, 0, 0]])
    patches = measured("patches", TINY, *map_under(TINY), labels=labels)
    assert patches.patch.values.tolist() == [3, 7]
    assert patches.endemics.values.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("units", "rows"),
    [
        ("cells", "B,0,0,1\nA,2,1,1\nfar,9,9,1"),
        ("map", "B,500015,4000075,30\nA,500075,4000045,30\nfar,0,0,30"),
    ],
)
def test_plots_by_hand(tmp_path, caplog, units, rows):
    caplog.set_level("READ")
    (tmp_path / "plots.csv").write_text(f"name,x,y,radius\n{rows}\n")
    grid = Grid((3, 4), (30, 0, 500_000, 0, -30, 4_000_090), PLANE)
    plots = measured("plots", TINY, None, grid, file=tmp_path / "plots.csv", units=units)
    assert plots["plot"].values.tolist() == ["B", "A", "far"]
    np.testing.assert_array_equal(plots.richness, [1, 4, np.nan])
    assert plots.individuals.values.tolist() == [4, 4, 0]
    assert "no sampled cell, as far" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,0,0,-1", "line 2, column `radius`"),
        ("a,0,0,1\na,1,1,1", "line 3.*duplicate"),
        ("a,5e5,4e6,9", "`units"),
    ],
)
def test_mistakes_in_plots_are_named(tmp_path, rows, message):
    (tmp_path / "plots.csv").write_text(f"name,x,y,radius\n{rows}\n")
    with pytest.raises(InputError, match=message):
        measured("plots", TINY, file=tmp_path / "plots.csv")


def test_the_richness_map_by_hand():
    expected = [[1, 2, np.nan, 2], [2, 2, np.nan, 2], [np.nan, np.nan, 1, np.nan]]
    np.testing.assert_array_equal(measured("richness_map", TINY, radius=1).richness, expected)


def test_runs_keep_their_replicate_and_speciation():
    runs = [drawn(row) for row in ("a a a", "a b c", "a a b", "a b c")]
    runs = [(at // 2, (0.5, 0.1)[at % 2], run) for at, run in enumerate(runs)]
    found = analyse(
        site_of(runs[0][2]), runs, {"rank_abundance": Analysis(), "richness_map": RichnessMap(radius=2)}
    )
    assert found["rank_abundance"].abundance.sel(speciation=0.5).values.tolist() == [[3, 0, 0], [2, 1, 0]]
    cell = found["richness_map"].sel(x=0, y=0)
    assert cell.richness.values.tolist() == [1.5, 3]
    np.testing.assert_allclose(cell.richness_sd, [math.sqrt(0.5), 0])


@given(st.integers(0, 2**32), st.integers(2, 700), st.integers(1, 60), st.integers(1, 40), st.booleans())
def test_distances_equal_those_of_every_pair(seed, size, species, side, crowded):
    rng = np.random.default_rng(seed)
    places, kinds = rng.integers(-5, side - 5, (size, 2)), rng.geometric(1 / species, size)
    community, ends = of_individuals(zip(*places.T, kinds, strict=True)), [0, 1, math.sqrt(13), 5, 17]
    apart, alike = cdist(places, places) + np.diag(np.full(size, np.inf)), kinds[:, None] == kinds
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nearest_conspecific, "BATCH", 50)
        if crowded:  # take the paths meant for common species
            patch.setattr(nearest_conspecific, "TREE_FROM", 0)
            patch.setattr(lattice, "PAIRS_PER_FOURIER_CELL", -(10**9))
        similarity = measured("similarity", community, distances=ends).similarity
        conspecific = measured("nearest_conspecific", community, distances=ends)
    classes = [alike[(low < apart) & (apart <= high)] for low, high in itertools.pairwise([-1, *ends])]
    np.testing.assert_allclose(similarity, [each.mean() if each.size else np.nan for each in classes])
    nearest = np.where(alike, apart, np.inf).min(axis=1)
    if (nearest := nearest[np.isfinite(nearest)]).size:
        np.testing.assert_allclose(conspecific.share, [(nearest <= end).mean() for end in ends])
        assert conspecific.mean_nearest == pytest.approx(nearest.mean())
    richness = measured("richness_map", community, radius=2.5).richness
    for (x, y), near in list(zip(places, cdist(places, places) <= 2.5, strict=True))[:20]:
        assert richness.sel(x=x, y=y) == len(set(kinds[near]))
