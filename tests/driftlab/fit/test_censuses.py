"""Reading censuses of each layout, and laying them on a landscape."""

import itertools

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from driftlab.analysis.census import stems_in_cells
from driftlab.fit import tables
from driftlab.fit.model import Model
from driftlab.fit.statistics import Statistics
from driftlab.runtime.errors import InputError
from driftlab.study.analyses import Observed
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
            (tmp_path / "sites.csv").write_text("x,y,width,height\n" + sites)
            keys["sites"] = tmp_path / "sites.csv"
        return Observed(file=tmp_path / "census.csv", **keys)

    return written


def model(observed, scenario=PLANE):
    fit = {"parameters": {"speciation": [1e-3, 0.1]}}
    return Model(
        points({"scenario": scenario, "speciation": 0.1, "observed": observed, "fit": fit})[0].experiment
    )


def abundances_of_stems(observed):
    return np.bincount(stems_in_cells(observed, 1)[2]).tolist()


@pytest.mark.parametrize(
    "text, keys",
    [
        (TABLE, {}),
        (TABLE.replace(",", ";"), {}),
        ("Trees of 2008,,\n\n" + TABLE, {}),
        ('"","oak","ash","elm"\n"1",9,0,3\n"2",1,12,0\n', {}),
        ("Plot,oak,ash,elm,Total\n101,9,0,3,12\n102,1,12,0,13\n", {}),
        ("wood,oak,ash,elm\nnorth,9,0,3\nsouth,1,12,0\n", {}),
        ("q,oak,ash,elm,NA\n7,9,0,3,5\n8,1,12,0,5\n", {"id": "q"}),
        ("oak,ash,elm,visit\n9,0,3,1\n5,5,5,2\n1,12,0,1.0\n", {"where": {"visit": 1}}),
    ],
)
def test_a_table_of_sites_gives_its_species_alone(census, text, keys):
    assert tables.site_counts(census(text, layout="sites", **keys))[0].tolist() == COUNTS


@pytest.mark.parametrize(
    "text, sites, message",
    [
        ("9,0,3\n1,12,0\n", None, "add that header"),
        ("species,north,south\noak,9,1\nash,0,12\n", None, "transpose"),
        (TABLE + "10,12,3\n", None, "line 4: this row is a total"),
        (TABLE.replace("12", "-1"), None, "line 3: a count is below 0"),
        (TABLE.replace("12", "0.4"), None, "column `ash`: '0.4' is not a whole number"),
        (TABLE.replace("12", "NA"), None, "column `ash`: 'NA'"),
        ("species,count\noak,30\n", None, "layout: abundances"),
        (TABLE, "0,0,20,20\n", "has 1 sites"),
        (TABLE, "0,0,20,20\n20,0,0,20\n", "line 3: `width`"),
        (TABLE, "0,0,10,10\n10,0,10,10\n", "25 individuals, and the scenario may have only 8"),
        ("oak,ash\n1,2\n", None, "at least 20"),
    ],
)
def test_a_flawed_table_is_refused_with_its_cause(census, text, sites, message):
    with pytest.raises(InputError, match=message):
        model(census(text, sites, layout="sites"))


def test_a_first_column_that_counts_up_is_no_species_whatever_its_name(census, caplog):
    for first, species in ([1, 2, 3, 4], 2), ([1, 2, 3, 9], 3):
        text = "parcela,oak,ash\n" + "".join(f"{each},5,0\n" for each in first)
        assert tables.site_counts(census(text, layout="sites"))[0].shape == (4, species)
    assert caplog.text.count("taken for no species: parcela") == 1


def test_a_list_of_abundances_sums_each_species_that_is_named(census):
    listed = census("Species;Count\noak;9\nOak.;1\nash;12\nNA;7\nelm;0\n", layout="abundances")
    assert tables.abundances(listed).tolist() == [12, 0, 10]
    with pytest.raises(InputError, match="total"):
        tables.abundances(census("species,count\noak,9\nash,3\nTotal,12\n", layout="abundances"))


@pytest.mark.parametrize(
    "column, living, dead", [("status", "A", "D"), ("DFstatus", "alive", "gone"), ("alive", True, False)]
)
def test_where_keeps_the_living_and_a_status_without_it_is_pointed_out(census, caplog, column, living, dead):
    rows = [("oak", living), ("oak", living), ("ash", living), ("ash", dead), ("elm", dead)]
    text = f"species,x,y,{column}\n" + "".join(f"{name},1,1,{str(state).upper()}\n" for name, state in rows)
    assert abundances_of_stems(census(text, extent=[4, 4], where={column: [living]})) == [1, 2]
    assert not caplog.messages
    assert abundances_of_stems(census(text, extent=[4, 4])) == [2, 1, 2]
    assert f"`{column}`" in caplog.text and "observed.where" in caplog.text
    with pytest.raises(InputError, match="keeps no row"):
        abundances_of_stems(census(text, extent=[4, 4], where={column: "L"}))


def test_rows_that_where_leaves_out_may_lack_anything(census):
    text = "tag,species,x,y,status\n1,oak,1,1,A\n2,oak,1,1,A\n,,,,prior\n"
    assert abundances_of_stems(census(text, extent=[4, 4], id="tag", where={"status": "A"})) == [2]


@pytest.mark.parametrize("gap", ["NA", "NULL", "n/a", "#N/A", "NaN", "<NA>", r"\N"])
def test_a_missing_value_is_no_tag_and_no_species(census, caplog, gap):
    text = (
        f"tag,species,x,y\n1,oak,1,1\n1,oak,1,1\n{gap},ash,2,2\n{gap},ash,3,3\n{gap},oak,3,3\n2,{gap},1,2\n"
    )
    assert abundances_of_stems(census(text, extent=[4, 4], id="tag")) == [2, 2]
    assert len(caplog.messages) == 2


def test_a_point_before_three_digits_is_refused_beside_decimal_commas(census):
    text, keys = "species;x;y;dbh\noak;1,5;2;1.200\nash;2,5;2;350\nelm;1;1;400\n", {"extent": [4, 4]}
    with pytest.raises(InputError, match="line 2, column `dbh`: '1.200' could have"):
        abundances_of_stems(census(text, minimum={"column": "dbh", "value": 100}, **keys))
    assert abundances_of_stems(
        census(text.replace(",", "."), minimum={"column": "dbh", "value": 100}, **keys)
    ) == [1, 1]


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
