"""Coordinates, scale bars and densities, against the grid's own arithmetic."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import Normalize

from driftlab.figures import maps
from driftlab.maps.grid import WGS84, Grid

METRES_PER_DEGREE = 55_800  # of longitude, at 60°N


def sheet_of(values, transform=None, cell_size=None):
    grid = Grid(values.shape, transform, WGS84) if transform else Grid(values.shape)
    return maps.Sheet(grid.attach(xr.Dataset({"trees": (("y", "x"), values)})), values > 0, cell_size)


def drawn(sheet, values):
    figure, axes = plt.subplots()
    sheet.draw(axes, sheet.pixels(values), "viridis", Normalize())
    plt.close(figure)
    return axes


def ticks(axis):
    return [
        (place, each.get_text())
        for place, each in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
    ]


@pytest.mark.parametrize("north, down", [(60.02, -0.001), (59.98, 0.001)])
def test_north_is_up_and_degrees_and_the_scale_bar_are_true(north, down):
    values = np.ones((40, 80))
    axes = drawn(sheet_of(values, (0.001, 0.0, -20.04, 0.0, down, north)), values)
    across, up = ticks(axes.xaxis), ticks(axes.yaxis)
    assert len(across) > 1 and len(up) > 1
    for column, text in across:
        assert -float(text.removesuffix("°W")) == pytest.approx(-20.04 + 0.001 * column)
    for row, text in up:
        assert float(text.removesuffix("°N")) == pytest.approx(north + down * row)
    bottom, top = axes.get_ylim()
    assert (top - bottom) * down > 0
    assert axes.get_aspect() == pytest.approx(2, rel=0.01)
    (bar,) = axes.artists
    assert bar.txt_label.get_text() == "1 km"
    cells = bar.size_bar.get_children()[0].get_width()
    assert cells * 0.001 * METRES_PER_DEGREE == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("north", [60.0, 60.001, 60.003])
def test_no_tick_label_passes_the_frame(north):
    values = np.ones((40, 80))
    figure, (axes, *_) = maps.panels(3, 1)
    sheet = sheet_of(values, (0.001, 0.0, -20.04, 0.0, -0.001, north))
    sheet.draw(axes, sheet.pixels(values), "viridis", Normalize())
    figure.draw_without_rendering()
    frame, labels = axes.get_window_extent(), [each.get_window_extent() for each in axes.get_yticklabels()]
    plt.close(figure)
    assert len(labels) > 1 and all(frame.y0 <= label.y0 and label.y1 <= frame.y1 for label in labels)


def test_a_map_with_no_place_has_metres_only_if_its_cells_have_a_size():
    values = np.ones((10, 30))
    assert drawn(sheet_of(values), values).artists[0].txt_label.get_text() == "10 cells"
    assert drawn(sheet_of(values, cell_size=20), values).artists[0].txt_label.get_text() == "200 m"


@given(st.integers(1, 40), st.integers(1, 1500), st.integers(1, 99))
def test_even_habitat_keeps_its_density_in_blocks_and_when_smoothed(rows, columns, trees):
    values = np.full((rows, columns), trees)
    sheet = sheet_of(values, cell_size=50)
    np.testing.assert_allclose(sheet.smoothed(sheet.pixels(values, per=1e4)), 4 * trees, rtol=1e-4)


def test_a_ring_marks_a_loss_on_an_islet():
    values = np.zeros((300, 400))
    values[5:200, 10:200] = values[290, 390] = 1
    lost = np.zeros_like(values)
    lost[290, 390], lost[50, 50] = 1, 0.01
    sheet = sheet_of(values)
    axes = drawn(sheet, lost)
    sheet.ring_peaks(axes, sheet.pixels(lost), "red")
    assert axes.collections[0].get_offsets().tolist() == [[390.5, 290.5]]
