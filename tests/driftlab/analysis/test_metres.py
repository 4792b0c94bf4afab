import numpy as np
import pytest
from tests.driftlab.analysis.drawn import drawn, measured
from tests.driftlab.maps.making import box, polygons, tiff, transform

import driftlab
from driftlab.maps.grid import WGS84, Grid
from driftlab.maps.projections import PLANE

COMMUNITY = drawn("a b a .", "c c b b")
METRES = {"kind": "normal", "sigma": 40, "units": "m"}
RUN = {"speciation": 0.1, "backend": "cpu"}


def test_lengths_are_also_in_metres_and_areas_in_hectares():
    grid = Grid((2, 4), transform(50), PLANE)
    areas = measured("species_area", COMMUNITY, grid=grid, sides=[1, 2])
    assert areas.side_m.values.tolist() == [50, 100] and areas.side_m.units == "m"
    assert areas.area.values.tolist() == [1, 3.5] and areas.area_ha.values.tolist() == [0.25, 0.875]
    assert measured("nearest_conspecific", COMMUNITY, grid=grid).mean_nearest_m == pytest.approx(
        (2 * 100 + 4 * 50 + 50 * 2**0.5) / 7
    )
    assert "area_ha" not in measured("species_area", COMMUNITY, grid=Grid((2, 4)))


def test_oblong_cells_have_hectares_but_no_one_length():
    areas = measured("species_area", COMMUNITY, grid=Grid((2, 4), (0.01, 0, 0, 0, -0.01, 45.01), WGS84))
    assert areas.area_ha[0] == pytest.approx(78.847 * 1.11132, rel=1e-4) and "side_m" not in areas


def test_a_plot_is_found_by_either_of_its_longitudes(tmp_path):
    (tmp_path / "plots.csv").write_text("x,y,radius\n180.005,-0.015,10\n-179.995,-0.015,10\n")
    grid = Grid((2, 4), (0.01, 0, 179.98, 0, -0.01, 0), WGS84)
    found = measured("plots", COMMUNITY, grid=grid, file=tmp_path / "plots.csv", units="map")
    assert found.cells.values.tolist() == [1, 1]


def test_plots_keep_the_maps_coordinates_and_patches_their_names_on_another_grid(tmp_path):
    (tmp_path / "plots.csv").write_text("x,y,radius\n500600,3999400,300\n")
    zones = polygons(
        tmp_path / "zones.gpkg", [box(100, 100, 400, 500), box(500, 500, 1100, 1100)], name=["b", "a"]
    )
    habitat = {"file": tiff(tmp_path / "map.tif", np.ones((40, 40))), "per_hectare": 20}
    analyses = {
        "plots": {"file": tmp_path / "plots.csv", "units": "map"},
        "patches": {"labels": {"file": zones, "attribute": "name"}},
    }
    scenario = {"kind": "map", "habitat": habitat, "grid": {"crs": 32619}, "dispersal": METRES}
    sweep = {"scenario.grid.cell_size": [30, 50]}
    tree = driftlab.run_experiment(scenario=scenario, analyses=analyses, sweep=sweep, **RUN)
    assert tree["analyses/plots"].area_ha.values.ravel() == pytest.approx([np.pi * 9] * 2, rel=0.05)
    patches = tree["analyses/patches"]
    assert patches["name"].values.tolist() == [["a", "b"]] * 2
    assert patches.area_ha.values.ravel() == pytest.approx([36, 12] * 2, rel=0.05)


def test_the_plane_has_them_by_its_cell_size():
    area = {"kind": "rectangle", "width": 4, "height": 4}
    scenario = {"kind": "infinite", "area": area, "cell_size": 20, "per_hectare": 100, "dispersal": METRES}
    tree = driftlab.run_experiment(scenario=scenario, analyses=["species_area"], **RUN)
    assert tree["analyses/species_area"].area_ha.values == pytest.approx([0.04, 0.16, 0.64])
    assert driftlab.plot.species_area(tree).axes[0].get_xlabel() == "Sampled area (ha)"
