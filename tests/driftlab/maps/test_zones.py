"""Zones that nest, overlap, are tiny or have no name."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tests.driftlab.maps import making

import driftlab
from driftlab.maps.zones import split_into_parts


def individuals(tmp_path, zones, **scenario):
    """By zone, in a forest of 600 x 600 m with 9 trees in each 30 m cell."""
    forest = {"file": making.tiff(tmp_path / "forest.tif", np.ones((20, 20), "u1")), "per_hectare": 100}
    dispersal = {"kind": "normal", "sigma": 60, "units": "m"}
    tree = driftlab.run_experiment(
        scenario={"kind": "map", "habitat": forest, "dispersal": dispersal, **scenario},
        speciation=0.05,
        forecast={"after": [0], "zones": zones},
        backend="cpu",
    )
    found = tree["forecast_zones"]
    return found["individuals"].squeeze().to_series().to_dict(), tree


def test_each_zone_keeps_all_its_cells_and_species_whatever_else_covers_them(tmp_path):
    zones = {
        "All": making.box(0, 0, 600, 600),
        "Park": making.box(0, 0, 300, 300),
        "Core": making.box(60, 60, 180, 180),
        "Corridor": making.box(240, 0, 450, 60),
        "Grove": making.box(392, 392, 397, 397),
        " ": making.box(0, 540, 60, 600),
        None: making.box(90, 540, 120, 600),
        "Abroad": making.box(9000, 0, 9300, 300),
    }
    file = making.polygons(tmp_path / "zones.gpkg", list(zones.values()), NAME=list(zones))
    found, tree = individuals(tmp_path, {"file": file, "attribute": "NAME"})
    cells = {"All": 400, "Park": 100, "Core": 16, "Corridor": 14, "Grove": 1, "unnamed 6": 4, "unnamed 7": 2}
    assert found == {name: 9 * count for name, count in cells.items()}
    start = tree["community"]
    for name, within in ("All", start.x >= 0), ("Park", (start.x < 10) & (start.y < 10)):
        species = len(set(start.species.values[within]))
        for count in "starting_richness", "richness", "original_species":
            assert tree["forecast_zones"][count].sel(zone=name).item() == species


def test_a_label_that_is_smaller_than_a_cell_keeps_the_cell_that_it_covers_most(tmp_path):
    labels = np.ones((20, 20), "u1")
    labels[0, 4:7] = 7
    found, _ = individuals(tmp_path, making.tiff(tmp_path / "zones.tif", labels), grid={"cell_size": 150})
    assert found == {1: 3600, 7: 225}


@given(st.integers(0, 2**32))
def test_parts_give_back_the_zones_and_none_is_repeated(seed):
    inside = np.random.default_rng(seed).random((4, 30)) < 0.4
    place, member = split_into_parts([np.flatnonzero(zone) for zone in inside], (5, 6))
    assert (inside == np.vstack([member, np.zeros(4)])[place.ravel()].T).all()
    assert len(np.unique(member, axis=0)) == len(member) == len(np.unique(place[place >= 0]))
