"""Which stems count, as what species, and where."""

import numpy as np
import pytest

from driftlab.census.places import stems_in_cells
from driftlab.runtime.errors import InputError

SPREAD = "species,x,y\n" + "".join(f"sp{n % 7},{n % 40 + 0.5},{n % 20 + 0.5}\n" for n in range(200))


@pytest.fixture
def counts(census):
    """Of each species, in the order of their names."""
    return lambda text, **keys: np.bincount(
        stems_in_cells(census(text, **{"extent": [4, 4]} | keys), 1)[2]
    ).tolist()


@pytest.mark.parametrize(
    "column, living, dead",
    [
        ("status", "A", "D"),
        ("DFstatus", "alive", "gone"),
        ("alive", True, False),
        ("Dead", 0, 1),
        ("Zustand", "ok", "dead"),
    ],
)
def test_a_status_needs_its_own_where(counts, column, living, dead):
    rows = [("oak", living), ("oak", living), ("ash", living), ("ash", dead), ("elm", dead)]
    text = f"species,x,y,year,{column}\n" + "".join(
        f"{name},1,1,2020,{str(state).upper()}\n" for name, state in rows
    )
    assert counts(text, where={column: [living]}) == [1, 2]
    assert counts(text, drop=column) == [2, 1, 2]
    for where in None, {"year": 2020}:
        with pytest.raises(InputError, match=f'`where: {{"{column}": '):
            counts(text, where=where)
    with pytest.raises(InputError, match="no row is left"):
        counts(text, where={column: "L"})


def test_rows_that_where_leaves_out_may_lack_anything(counts):
    text = "tag,species,x,y,status\n1,oak,1,1,A\n2,oak,1,1,A\n,,,,prior\n"
    assert counts(text, id="tag", where={"status": "A"}) == [2]


@pytest.mark.parametrize("gap", ["NA", "NULL", "n/a", "#N/A", "NaN", "<NA>", r"\N"])
def test_a_missing_value_is_no_tag_and_no_species(counts, caplog, gap):
    text = (
        f"tag,species,x,y\n1,oak,1,1\n1,oak,1,1\n{gap},ash,2,2\n{gap},ash,3,3\n{gap},oak,3,3\n2,{gap},1,2\n"
    )
    assert counts(text, id="tag") == [2, 2]
    assert "1 plot, 2 species, 4 individuals; left out: 1 row of" in caplog.text


def test_a_tag_is_one_individual_at_its_first_place_and_may_not_span_species(counts):
    assert counts("tag,species,x,y\n1,oak,,\n1,oak,1,1\n2,oak,2,2\n", id="tag") == [2]
    with pytest.raises(InputError, match="line 3: this `tag` has another species"):
        counts("tag,species,x,y\n1,oak,1,1\n1,ash,3,3\n2,oak,2,2\n", id="tag")


@pytest.mark.parametrize(
    "header, keys",
    [
        ("Genus,Species", {}),
        ("Género,Especie", {"species": "especie"}),
        ("g,e", {"genus": "g", "species": "e"}),
    ],
)
def test_a_species_is_its_genus_and_epithet(counts, header, keys):
    names = [
        "Abies,alba",
        "Salix,alba",
        "Salix,alba",
        "Salix,Salix alba",
        "Abies,sp1",
        "Salix,sp1",
        "Salix,indet.",
        "Salix,",
    ]
    text = f"{header},x,y\n" + "".join(f"{name},1,1\n" for name in names)
    assert counts(text, **keys) == [1, 1, 3, 1]
    with pytest.raises(InputError, match=r'\["Abies sp."\] may be several species'):
        counts(text + "Abies,sp.,1,1\n", **keys)
    assert counts(text + "Abies,sp.,1,1\n", keep="* sp.", **keys) == [1, 1, 1, 3, 1]


def test_many_unidentified_stems_are_left_out_only_if_the_study_says_so(counts):
    text = "species,x,y\n" + "oak,1,1\n" * 4 + "Unknown,2,2\n" * 2
    with pytest.raises(InputError, match="over a quarter of the rows"):
        counts(text)
    assert counts(text, drop="unknown") == [4]


@pytest.mark.parametrize(
    "header, row, message",
    [
        ("genus,species", ",alba", r'\["alba"\] may be several species'),
        ("species,remark", "Lauraceae,", r'\["Lauraceae"\] may be several species'),
        ("species,individualCount", "Inga alba,12", "`individualCount` is above 1"),
    ],
)
def test_a_row_that_may_be_several_species_or_individuals_is_refused(counts, header, row, message):
    rows = ["Inga,alba", "Inga,vera"] if "genus" in header else ["Inga alba,1", "Inga vera,1"]
    with pytest.raises(InputError, match=message):
        counts(f"x,y,{header}\n" + "".join(f"1,1,{each}\n" for each in [*rows, row]))


def test_a_point_before_three_digits_is_refused_beside_decimal_commas(counts):
    text, keys = (
        "species;x;y;dbh\noak;1,5;2;1.200\nash;2,5;2;350\nelm;1;1;400\n",
        {"minimum": {"column": "dbh", "value": 100}},
    )
    with pytest.raises(InputError, match="line 2, column `dbh`: '1.200' could have"):
        counts(text, **keys)
    assert counts(text.replace(",", "."), **keys) == [1, 1]


def test_a_plot_loses_more_than_a_slip_only_if_it_is_cropped(counts):
    assert sum(counts(SPREAD + "sp1,40.2,3\nsp1,,\n", extent=[40, 20])) == 200
    for text, extent, kept in (SPREAD, [20, 40], 100), (SPREAD + "sp1,,\n" * 9, [40, 20], 200):
        with pytest.raises(InputError, match="correct `extent` and `corner`, or add `crop: true`"):
            counts(text, extent=extent)
        assert sum(counts(text, extent=extent, crop=True)) == kept


def test_stems_in_degrees_are_laid_out_in_metres(census):
    # At 60° north on WGS 84, a degree is 55,800 m eastwards and 111,412 m northwards.
    east, north = np.r_[0, np.arange(30) * 3 + 0.5], np.r_[0, np.arange(30) % 5 * 10 + 0.5]
    rows = "".join(
        f"Picea abies\t{25 + x / 55_800}\t{60 + y / 111_412}\n" for x, y in zip(east, north, strict=True)
    )
    for header, keys in ("decimalLongitude\tdecimalLatitude", {}), ("x\ty", {"crs": "EPSG:4326"}):
        x, y, _ = stems_in_cells(census(f"species\t{header}\n{rows}", extent=[100, 50], **keys), 1)
        assert (x.tolist(), y.tolist()) == (east.astype(int).tolist(), north.astype(int).tolist())
    with pytest.raises(InputError, match="`crs: EPSG:4326` for degrees"):
        stems_in_cells(census(f"species\tx\ty\n{rows}", extent=[100, 100]), 1)
