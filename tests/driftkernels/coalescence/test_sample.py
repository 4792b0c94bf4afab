import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from driftkernels.coalescence import noise, sample
from driftkernels.coalescence.landscape import NoiseField


def as_grid(sampled, shape):
    x, y, count = sampled.cells()
    grid = np.zeros(shape, np.int64)
    np.add.at(grid, (y, x), count)
    return grid


def test_a_circle_holds_the_cells_within_its_radius():
    x, y, _ = sample.circle(18).cells()
    assert len(set(zip(x, y, strict=True))) == 1009
    assert (x**2 + y**2).max() == 18**2


@given(
    arrays(
        np.int64,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.sampled_from([0, 1, 1, 2, 7, 10**9]),
    ),
    st.floats(1e-9, 1) | st.sampled_from([0.5, 0.75, 1 - 1e-12]),
)
def test_every_cell_gets_its_share_to_within_one(demes, fraction):
    demes[0, 0] += 1
    assert np.array_equal(as_grid(sample.from_grid(demes), demes.shape), demes)
    counts = as_grid(sample.thinned(sample.from_grid(demes), fraction), demes.shape)
    assert (counts <= demes).all()
    assert np.abs(np.cumsum(counts) - np.cumsum(demes) * fraction).max() <= 1 + 1e-4


@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.75, 0.9])
def test_thinning_makes_no_stripes(fraction):
    side = 600
    chosen = as_grid(sample.thinned(sample.rectangle(side, side), fraction), (side, side))
    spread = np.sqrt(fraction * (1 - fraction) / side)
    assert np.abs(chosen.mean(axis=0) - fraction).max() < 5 * spread
    for period in 2, 3, 4, 10:
        by_phase = chosen.reshape(-1, period).mean(axis=0)
        assert np.abs(by_phase - fraction).max() < 5 * spread * np.sqrt(period / side)


def test_thinning_does_not_visit_every_candidate():
    assert abs(sample.thinned(sample.rectangle(2**24, 2**20), 1e-10).size - 2**44 * 1e-10) <= 1


def test_noise_habitat_has_its_coverage_and_is_nested():
    sparse, dense = (
        noise.cut_out(NoiseField(coverage, 0.2, 0.5, 2), -500, 0, 1000, 1000) for coverage in (0.01, 0.6)
    )
    assert sparse.mean() == pytest.approx(0.01, rel=0.1)
    assert dense.mean() == pytest.approx(0.6, abs=0.01)
    assert dense[sparse].all()
    assert (dense[:, 1:] == dense[:, :-1]).mean() > 0.75  # cells placed at random would agree in 52%
