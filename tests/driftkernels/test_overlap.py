import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftkernels.overlap import add_overlaps, covered

shapely = pytest.importorskip("shapely")
ROWS, COLUMNS = np.indices((4, 5))
CELLS = shapely.box(COLUMNS, ROWS, COLUMNS + 1, ROWS + 1)
PLACES = st.integers(-16, 56).map(lambda eighths: eighths / 8) | st.floats(-2, 7, width=32).map(
    lambda x: round(x, 4)
)


@settings(deadline=None, derandomize=True)
@given(st.lists(st.tuples(PLACES, PLACES), min_size=3, max_size=8))
def test_the_covered_shares_are_the_areas_that_geos_finds(points):
    hull = shapely.MultiPoint(points).convex_hull
    if hull.geom_type == "Polygon":
        ring = np.array(hull.exterior.coords)
        found = covered(np.hstack([ring[:-1], ring[1:]]), np.ones(len(ring) - 1), 4, 5)
        np.testing.assert_allclose(found, shapely.area(shapely.intersection(CELLS, hull)), atol=2e-9)


@settings(deadline=None, derandomize=True, max_examples=40)
@given(st.floats(0, 7), st.floats(0.2, 3), st.booleans(), st.booleans())
def test_each_cell_gets_the_values_under_it_by_area(angle, side, mirrored, mean):
    values = np.maximum(ROWS * 5.0 + COLUMNS - 7, 2) * (COLUMNS != 3)
    across, down = np.meshgrid(np.arange(-2, 3), np.arange(-2, 2) * (-1 if mirrored else 1))
    corners = 2.25 + 2j + (across + 1j * down) * side * np.exp(1j * round(angle, 3))
    totals = np.zeros((3, 4))
    add_overlaps(values, corners.real.copy(), corners.imag.copy(), mean, totals)
    for (i, j), total in np.ndenumerate(totals):
        quad = shapely.Polygon(
            [(z.real, z.imag) for z in corners[[i, i, i + 1, i + 1], [j, j + 1, j + 1, j]]]
        )
        expected = (shapely.area(shapely.intersection(CELLS, quad)) * values).sum()
        assert total == pytest.approx(expected / side**2 if mean else expected, abs=1e-8)
