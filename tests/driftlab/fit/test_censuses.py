"""Laying censuses of each layout on a landscape."""

import itertools

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from driftlab.fit.model import Model
from driftlab.fit.statistics import Statistics
from driftlab.maps.grid import Grid
from driftlab.maps.projections import as_wkt
from driftlab.runtime.errors import InputError
from driftlab.study.census import Observed
from driftlab.study.sweep import points

TABLE, COUNTS = "oak,ash,elm\n9,0,3\n1,12,0\n", [[9, 0, 3], [1, 12, 0]]
PLANE = {
    "kind": "infinite",
    "cell_size": 10,
    "deme": 4,
    "area": {"kind": "rectangle", "width": 3, "height": 3},
    "dispersal": {"kind": "normal", "sigma": 10, "units": "m"},
}


@pytest.fixture
def census(tmp_path):
    def written(text, sites=None, **keys):
        (tmp_path / "census.csv").write_text(text)
        if sites:
            (tmp_path / "sites.csv").write_text("x,y,width,height\n" + sites if sites[0].isdigit() else sites)
            keys["sites"] = tmp_path / "sites.csv"
        return Observed(file=tmp_path / "census.csv", **keys)

    return written


def model(observed, scenario=PLANE):
    fit = {"parameters": {"speciation": [1e-3, 0.1]}}
    return Model(
        points({"scenario": scenario, "speciation": 0.1, "observed": observed, "fit": fit})[0].experiment
    )


NAMED = "plot,oak,ash,elm\nP2,9,0,3\nP10,1,12,0\nP1,2,2,5\n"


@pytest.mark.parametrize(
    "text, sites, message",
    [
        (TABLE, "0,0,20,20\n", "has 1 sites"),
        (TABLE, "0,0,20,20\n20,0,0,20\n", "line 3: `width`"),
        (TABLE, "0,0,10,10\n10,0,10,10\n", "25 individuals, and the scenario may have only 8"),
        (TABLE, "0,0,10,10\n50,0,90,90\n", "32% of the individuals find no room"),
        (TABLE, "9.01,48.5,20,20\n9.02,48.5,20,20\n", "If they are degrees.*`crs: EPSG:4326`"),
        (NAMED, "plot,x,y\nP1,0,0\nP2,50,0\nP3,90,0\n", r'should name \["P10"\] once'),
        (NAMED, "site,x,y\nP1,0,0\nP2,50,0\nP10,90,0\nP1,200,0\n", r'should name \["P1"\] once'),
        (NAMED, "Ruta,x,y\nA,0,0\nB,50,0\nC,90,0\n", "`Ruta` should name"),
        ("oak,ash\n1,2\n", None, "at least 20"),
        ("oak,ash,elm\n" + "1,0,1\n0,1,1\n1,1,0\n" * 4, None, "presences"),
    ],
)
def test_a_census_that_cannot_be_placed_is_refused_with_its_cause(census, text, sites, message):
    with pytest.raises(InputError, match=message):
        model(census(text, sites, layout="sites"))


@pytest.mark.parametrize(
    "text, sites",
    [
        (NAMED, "plot,x,y\nP1,900,0\nP10,300,0\nP2,0,0\nP7,50,50\n"),
        (NAMED, "No,Parzelle,x,y\n1,P1,900,0\n2,P10,300,0\n3,P2,0,0\n"),
        (NAMED, "plot,x,y\np1,900,0\np10,300,0\np2,0,0\n"),
        (NAMED.replace("P", ""), "PlotID,x,y\n1,900,0\n10,300,0\n2,0,0\n"),
        (NAMED.replace("P", "").replace("plot", ""), "plot,x,y\n1,900,0\n10,300,0\n2,0,0\n"),
        (NAMED.replace("P", ""), "ID,Plot no,x,y\n1,10,300,0\n2,1,900,0\n10,2,0,0\n"),
        (NAMED.replace("P", ""), "Ruta,x,y\n1,900,0\n10,300,0\n2,0,0\n"),
        (NAMED + "Total,12,14,8\n", "x,y\n0,0\n300,0\n900,0\n"),
        (",oak,ash,elm\n1,9,0,3\n2,1,12,0\n3,2,2,5\n", "plot,x,y\nC,0,0\nB,300,0\nA,900,0\n"),
        ("species,P2,P10,P1\noak,9,1,2\nash,0,12,2\nelm,3,0,5\n", "plot,x,y\nP1,900,0\nP10,300,0\nP2,0,0\n"),
    ],
)
def test_sites_are_joined_by_name_and_by_order_only_without_names(census, text, sites):
    found = model(census(text, sites, layout="sites", extent=[20, 20]))
    assert found.census.sum(axis=1).tolist() == [12, 13, 9]
    assert found.design.centres[:, 0].tolist() == [10, 310, 910]


@pytest.mark.parametrize("header, keys", [("Longitude,Latitude", {}), ("x,y", {"crs": "EPSG:4326"})])
def test_sites_in_degrees_are_as_far_apart_as_on_the_earth(census, header, keys):
    sites = f"{header}\n179.8,-16.5\n-179.7,-16.9\n"
    centres = model(census(TABLE, sites, layout="sites", extent=[20, 20], **keys)).design.centres
    apart = pyproj.Geod(ellps="WGS84").inv(179.8, -16.5, -179.7, -16.9)[2]
    assert np.linalg.norm(centres[1] - centres[0]) == pytest.approx(apart, rel=1e-4)


def test_sites_in_degrees_find_their_cells_of_a_projected_map(census, tmp_path):
    grid = Grid((3, 4), (10.0, 0.0, 600_000.0, 0.0, -10.0, 1_800_030.0), as_wkt("EPSG:32620"))
    grid.attach(xr.Dataset({"cover": (("y", "x"), np.ones((3, 4)))})).to_netcdf(tmp_path / "wood.nc")
    wood = {
        "kind": "map",
        "habitat": {"file": tmp_path / "wood.nc", "per_hectare": 3000},
        "dispersal": PLANE["dispersal"],
    }
    to_degrees = pyproj.Transformer.from_crs(32620, 4326, always_xy=True).transform
    sites = "lon,lat\n" + "".join(
        "{},{}\n".format(*to_degrees(600_000 + x, 1_800_000 + y)) for x, y in [(30, 20), (0, 0)]
    )
    found = model(census(TABLE, sites, layout="sites", extent=[10, 10]), wood)
    assert [each.tolist() for each in found.design.sample.cells()] == [[3, 0], [0, 2], [12, 13]]


def test_a_site_with_no_size_is_the_square_that_holds_its_individuals(census):
    x, y, each = model(
        census("oak,ash\n30,6\n3,1\n", "x,y\n0,0\n500,0\n", layout="sites")
    ).design.sample.cells()
    assert sorted(zip(x, y, strict=True)) == [*itertools.product(range(3), repeat=2), (50, 0)] and set(
        each
    ) == {4}


def test_a_pooled_census_is_scattered_over_a_larger_sample_only_if_the_study_says_so(census):
    wide = PLANE | {"area": {"kind": "rectangle", "width": 30, "height": 30}}
    with pytest.raises(InputError, match="`scattered: true`"):
        model(census(TABLE, layout="sites"), wide)
    assert model(census(TABLE, layout="sites", scattered=True), wide).design.sample.size == 25


@pytest.mark.parametrize(
    "folder, trees, lon, lat",
    [("panama", 20_195, "lon", "lat"), ("western-ghats", 27_821, "LongDec", "LatDec")],
)
def test_published_plots_lie_where_their_utm_coordinates_say(data, folder, trees, lon, lat):
    files = {"file": data / folder / "counts.csv", "sites": data / folder / "sites.csv"}
    plane, sites = PLANE | {"cell_size": 20, "deme": 16}, pd.read_csv(files["sites"])
    apart = pdist(sites[["utm_x", "utm_y"]])
    for keys in {}, {"x": lon, "y": lat}, {"x": "utm_x", "y": "utm_y"}:
        found = model(Observed(layout="sites", **files, **keys), plane)
        assert found.census.sum() == found.design.sample.size == trees
        # Corners are given, and the centre of a site is up to 100 m from its own.
        assert pdist(found.design.centres) == pytest.approx(apart, rel=2e-3, abs=100)


def test_sites_far_apart_are_simulated_where_they_lie_and_as_large_as_they_were_counted(census):
    found = model(census(TABLE, "625754,1011569,20,20\n630754,1011569,20,20\n", layout="sites"))
    x, y, each = found.design.sample.cells()
    assert sorted(zip(x, y, strict=True)) == list(itertools.product([0, 1, 500, 501], [0, 1]))
    assert [each[x < 2].sum(), each[x > 2].sum()] == [12, 13]
    counts = found.simulate(np.ones(1), 0, 0, "cpu")
    assert counts.sum(axis=1).tolist() == [12, 13]
    assert not (counts > 0).all(axis=0).any()  # no species that lives ten generations spreads 5 km
    assert found.statistics.names[-1] == "fall in kinship from 0 m to 5,000 m"


def test_sites_lie_at_a_georeferenced_maps_coordinates(census):
    habitat = xr.DataArray(np.full((3, 4), 30), {"y": [5025, 5015, 5005], "x": [1005, 1015, 1025, 1035]})
    wood = {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": 1}}
    found = model(census(TABLE, "1030,5020,10,10\n1000,5000,10,10\n", layout="sites"), wood)
    assert [each.tolist() for each in found.design.sample.cells()] == [[3, 0], [0, 2], [12, 13]]
    with pytest.raises(InputError, match="check the coordinates"):
        model(census(TABLE, "0,0,10,10\n10,0,10,10\n", layout="sites"), wood)


def test_sites_may_share_a_cell_and_a_crowded_one_borrows_room(census):
    shared = model(census(TABLE, "0,0,3,3\n5,5,3,3\n", layout="sites"), PLANE | {"deme": 30})
    assert shared.simulate(np.ones(1), 0, 0, "cpu").sum(axis=1).tolist() == [12, 13]
    crowded = model(census(TABLE, "0,0,20,20\n50,0,30,10\n", layout="sites"))
    assert np.bincount(crowded.design.site_of).tolist() == [13, 12] and crowded.census.tolist() == COUNTS


def test_without_positions_or_space_only_abundances_are_compared(census):
    pond, sites = {"kind": "non_spatial", "individuals": 10**9}, "0,0,20,20\n50,0,20,20\n"
    stems = "species,x,y\n" + "oak,1,1\n" * 10 + "ash,9,9\n" * 12 + "elm,5,5\n" * 3
    for observed, scenario in [
        (lambda: census(TABLE, layout="sites"), PLANE),
        (lambda: census(TABLE, sites, layout="sites"), pond),
        (lambda: census(stems, extent=[10, 10]), pond),
    ]:
        found = model(observed(), scenario)
        assert sorted(found.census[0]) == [3, 10, 12] and found.design.sample.size == 25
        assert not any("kinship" in name for name in found.statistics.names)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 3), min_size=2, max_size=6), min_size=3, max_size=3))
def test_similarity_is_that_of_all_pairs_of_individuals(sites):
    counts, places = np.array([np.bincount(site, minlength=4) for site in sites]), [0, 1, 100]
    statistics = Statistics(np.column_stack([places, [0] * 3]), counts.sum(axis=1), counts.sum(axis=1), "")
    trees = [(place, species) for place, site in zip(places, sites, strict=True) for species in site]
    alike = {}
    for (here, one), (there, other) in itertools.combinations(trees, 2):
        alike.setdefault(min(abs(here - there), 2), []).append(one == other)
    assert statistics.curves(counts)[1] == pytest.approx([np.mean(alike[apart]) for apart in range(3)])
