"""Tables of sites and lists of abundances give their species, and nothing else."""

import csv
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from driftlab.census.counts import abundances, site_counts
from driftlab.runtime.errors import InputError
from driftlab.scenario.pool import pool_of
from driftlab.study.census import Observed
from driftlab.study.origins import SpeciesPool

TREES = pd.DataFrame(
    [[14, 0, 3, 1, 0], [8, 11, 0, 0, 2], [0, 6, 5, 0, 1], [9, 2, 7, 4, 0]],
    pd.Index(["crest", "slope", "gully", "flat"], name="plot"),
    ["Fagus sylvatica", "Quercus robur", "Acer campestre", "Taxus baccata", "Ilex aquifolium"],
)
WORDS = TREES.set_axis(["beech", "oak", "maple", "yew", "holly"], axis=1)
CODES = TREES.set_axis(["FASY", "QURO", "ACCA", "TABA", "ILAQ"], axis=1)
NUMBERED = TREES.set_axis([f"Q{at}" for at in range(4)]).rename_axis(None)
LIST = "species,count\nInga alba,40\nInga vera,9\nHura crepitans,4\nCeiba pentandra,1\n"


def read(settings):
    return site_counts(settings)[0].values.tolist()


def remedy(settings, reader=site_counts):
    """The line that a refusal says to add."""
    with pytest.raises(InputError) as refusal:
        reader(settings)
    return yaml.safe_load(re.search(r"`(drop: .*?)`", str(refusal.value))[1])


def as_r_writes(table, separator):
    return table.to_csv(sep=separator, index_label=False, quoting=csv.QUOTE_NONNUMERIC)


SAVED = {
    "plain": TREES,
    "common names": WORDS,
    "no names of sites": CODES.to_csv(index=False),
    "semicolons and a title": "Trees, by plot;;\n\n" + TREES.to_csv(sep=";"),
    "write.csv": CODES.set_axis(range(1, 5)).to_csv(quoting=csv.QUOTE_NONNUMERIC),
    **{f"write.table {each!r}": as_r_writes(TREES, each) for each in " \t,"},
    **{f"absences as {gap!r}": TREES.astype(object).where(TREES > 0, gap) for gap in ("", "NA", "-")},
    "floats of a pivot table": TREES.where(TREES > 0),
    "R's names for numbers": TREES.set_axis([f"X{at}" for at in range(8, 13)], axis=1),
    "lettered species": TREES.set_axis([f"Species {at}" for at in "LMNOP"], axis=1),
    "readr's row numbers": TREES.set_axis(pd.Index(range(1, 5), name="...1")),
    "points of the compass": TREES.set_axis(pd.Index(list("NESW"), name="quadrat")),
    "no-break spaces": TREES.rename(columns={"Quercus robur": "Quercus\xa0robur"}),
    "numbers that count up": WORDS.set_axis(pd.Index([4, 5, 6, 7], name="Ruta")),
    "numbered stands": TREES.set_axis(pd.Index([31, 7, 12, 9], name="StandNo")),
    "totals": pd.concat([TREES, TREES.sum().to_frame("Grand Total").T]).assign(Total=[18, 21, 12, 22, 73]),
    "measurements": CODES.assign(**{"Altitude (m)": 300, "soil_pH": 5.5, "Year": 2019, "Lat": 51}),
    "remarks": TREES.assign(Bemerkung=["", "Windwurf", "", ""], Notes=["3", "", "wet", ""]),
    "unidentified": TREES.assign(**{"Unknown": 2, "Rosaceae indet.": 1, "NA": 3, "unk": 1}),
    "turned": TREES.T.rename_axis("Taxon name"),
    "turned with no corner": NUMBERED.T,
    "turned under a foreign corner": TREES.T.rename_axis("Gatunek"),
    "turned codes": CODES.set_axis([f"Site {at}" for at in "ABCD"]).T,
    "turned with traits": TREES.T.rename_axis("species").assign(Family="Any", Total=TREES.sum(), ID=range(5)),
    "turned with a total": TREES.assign(Total=TREES.sum(axis=1)).T.rename_axis("sp"),
    "turned with genera": "Genus,Species,a,b,c,d\n" + re.sub(" ", ",", TREES.T.to_csv(header=False)),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_gives_its_counts_however_it_was_saved(census, name):
    assert read(census(SAVED[name], layout="sites")) == TREES.values.tolist()


@pytest.mark.parametrize(
    "table, name",
    [
        (TREES.assign(Hangneigung=[3, 0, 12, 0]), "Hangneigung"),
        (TREES.assign(**{"Toutes tiges": TREES.sum(axis=1)}), "Toutes tiges"),
        (TREES.assign(**{"Litter depth": [3, 1, 2, 2]}), "Litter depth"),
        (TREES.assign(**{"Salix sp.": [0, 1, 0, 2]}), "Salix sp."),
        (TREES.assign(bio12=[3, 1, 2, 2]), "bio12"),
        (TREES.assign(Acidez=[5.5, 6, 7, 4]), "Acidez"),
        (CODES.assign(Brulé=[0, 1, 0, 0]), "Brulé"),
        (TREES.set_axis([f"sp{at}" for at in range(5)], axis=1).assign(feu=[0, 1, 0, 0]), "feu"),
        (WORDS.assign(lluvia=[900, 750, 1200, 810]), "lluvia"),
        (WORDS.assign(campagne=3), "campagne"),
        (CODES.assign(Pente=[3, 1, 9, 2]), "Pente"),
        (pd.concat([TREES, TREES.sum().to_frame("Razem").T]).rename_axis("plot"), "Razem"),
        (NUMBERED.T.assign(Wuchs=[40, 35, 20, 15, 10]), "Wuchs"),
        (NUMBERED.assign(Höhe=[300, 250, 410, 90]).T, "Höhe"),
    ],
)
def test_what_may_be_no_species_is_refused_with_a_line_that_settles_it(census, table, name):
    line = remedy(census(table, layout="sites"))
    assert line == {"drop": [name]}
    assert read(census(table, layout="sites", **line)) == TREES.values.tolist()


def test_keep_counts_a_doubted_or_known_name_and_a_star_only_the_doubted(census):
    table = TREES.assign(**{"Salix sp.": 1, "Rosaceae": 2, "Cover": 3})
    assert read(census(table, layout="sites", keep="*"))[0] == [14, 0, 3, 1, 0, 1, 2]
    assert read(census(table, layout="sites", keep=["* sp", "cover"], drop="*aceae"))[0][5:] == [1, 3]


def test_a_dominant_species_and_morphospecies_count(census):
    table = TREES.assign(**{"Picea abies": [400, 410, 520, 600], "Salix sp. 1": 1, "Morpho2": 2})
    assert read(census(table, layout="sites")) == table.values.tolist()


def test_a_table_whose_names_do_not_show_its_way_round_is_asked_for_it(census):
    for table, species_in in (WORDS.rename_axis(None), "columns"), (WORDS.T, "rows"):
        with pytest.raises(InputError, match="`species_in: rows` transposes"):
            read(census(table, layout="sites"))
        assert read(census(table, layout="sites", species_in=species_in)) == TREES.values.tolist()


@pytest.mark.parametrize(
    "text, message",
    [
        (TREES.to_csv(header=False), "add that header"),
        (TREES.to_csv(header=False, index=False), "add that header"),
        (TREES.replace(11, -1), "line 3, column `Quercus robur`: '-1' is not a whole number"),
        (TREES.replace(11, "1,100"), "'1,100' is not a whole number"),
        (TREES.astype(float).replace(11, "about 9"), "'about 9' is not a whole number"),
        (TREES.replace(11, "+"), "'\\+' is not a whole number"),
        (TREES.rename(columns={"Taxus baccata": "fagus_sylvatica"}), "duplicate"),
        (TREES.assign(state=["alive", "dead", "alive", "dead"]), "`state` may be a status"),
        ("plot,species,trees\n1,Inga alba,4\n1,Inga vera,2\n2,Inga alba,9\n", "pivot it"),
        (LIST, "layout: abundances"),
    ],
)
def test_a_flawed_table_is_refused_with_its_cause(census, text, message):
    with pytest.raises(InputError, match=message):
        read(census(text, layout="sites"))


def test_where_chooses_sites(census):
    table, counted = site_counts(
        census(TREES.assign(visita=[1, 2, 1.0, 1]), layout="sites", where={"visita": 1})
    )
    assert table.index.tolist() == ["crest", "gully", "flat"] and counted.tolist() == [
        True,
        False,
        True,
        True,
    ]


def test_the_line_says_what_was_read(census, caplog):
    read(census(SAVED["totals"].rename_axis("plot").assign(Rain=5), layout="sites"))
    assert caplog.messages[-1].endswith(
        "file.csv: species in columns; 4 plots, 5 species, 73 individuals; "
        'left out: 1 row of ["Grand Total"]; the columns ["Total", "Rain"]'
    )


def test_a_workbook_gives_the_sheet_that_is_meant(tmp_path):
    book = tmp_path / "plots.xlsx"
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame([["Counted in 2019"]]).to_excel(writer, sheet_name="Read me", header=False, index=False)
        TREES.where(TREES > 0).to_excel(writer, sheet_name="2019", startrow=2, startcol=1)
    assert read(Observed(file=book, layout="sites")) == TREES.values.tolist()
    with pd.ExcelWriter(book, mode="a") as writer:
        (2 * TREES).to_excel(writer, sheet_name="2024")
    with pytest.raises(InputError, match="`sheet: "):
        read(Observed(file=book, layout="sites"))
    assert read(Observed(file=book, layout="sites", sheet=2024)) == (2 * TREES).values.tolist()


def test_ten_thousand_species_are_read(census):
    counts = np.random.default_rng(0).poisson(1, (3, 10_000))
    assert read(census(pd.DataFrame(counts).add_prefix("OTU_"), layout="sites")) == counts.tolist()


@given(
    st.integers(0, 2**32),
    st.integers(2, 6),
    st.integers(2, 9),
    st.sampled_from(",;\t"),
    st.booleans(),
    st.booleans(),
)
def test_any_counts_come_back(tmp_path_factory, seed, sites, species, separator, turned, blanks):
    counts = np.random.default_rng(seed).geometric(0.1, (sites, species)) - 1
    table = pd.DataFrame(counts).add_prefix("sp").add_prefix("Plot ", axis=0)
    table = table.where(table > 0) if blanks else table
    path = tmp_path_factory.getbasetemp() / "any.csv"
    (table.T if turned else table).to_csv(path, sep=separator)
    assert read(Observed(file=path, layout="sites", keep="Plot *")) == counts.tolist()


@pytest.fixture(params=["census", "pool"])
def listed(request, tmp_path):
    """The counts of a list, in the order of their species' names."""

    def counts(text, **keys):
        (file := tmp_path / "list.csv").write_text(text)
        if request.param == "pool":
            return pool_of(SpeciesPool(file=file, **keys)).counts.tolist()
        return abundances(Observed(file=file, layout="abundances", **keys)).tolist()

    return counts


@pytest.mark.parametrize(
    "text, keys",
    [
        (LIST + "TOTAL,54\n", {}),
        (LIST + "Unidentified,7\nNA,2\nOthers,3\nNo. of species,4\n", {}),
        (LIST.replace("alba,40", "alba,30") + "inga_alba.,10\n", {}),
        (LIST.replace(" ", ",").replace("species", "Genus,Species"), {}),
        (LIST.replace("species,count", "Taxon,N"), {"species": "taxon", "count": "n"}),
        (LIST.replace("\n", ",A\n").replace("t,A", "t,fate") + "Inga vera,5,D\n", {"where": {"fate": "a"}}),
    ],
)
def test_a_list_gives_its_species_alone(listed, text, keys):
    assert listed(text, **keys) == [1, 4, 40, 9]


@pytest.mark.parametrize("row", ["Alle Arten,54", "Lauraceae,3", "Inga spp.,2", "Plot area sampled,400"])
def test_a_doubtful_row_of_a_list_is_not_counted_on_a_guess(listed, row):
    line = remedy(LIST + row, listed)
    assert listed(LIST + row, **line) == [1, 4, 40, 9]
    assert len(listed(LIST + row, keep=line["drop"])) == 5


@pytest.mark.parametrize(
    "file, shape, trees",
    [
        ("panama/counts", (50, 778), 20_195),
        ("western-ghats/counts", (96, 299), 27_821),
        ("bci/BCI", (50, 225), 21_457),
    ],
)
def test_published_tables_have_their_published_totals(data, census, file, shape, trees):
    table = site_counts(Observed(file=data / f"{file}.csv", layout="sites"))[0]
    assert (table.shape, table.values.sum()) == (shape, trees)
    turned = table.set_axis(range(len(table))).add_prefix("Plot ", axis=0).T.rename_axis(None)
    assert read(census(turned, layout="sites")) == table.values.tolist()
