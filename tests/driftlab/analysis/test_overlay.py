import numpy as np
import pytest
from tests.driftlab.analysis.drawn import drawn, site_of

from driftlab.analysis.overlay import Overlay
from driftlab.analysis.site import Site
from driftlab.analysis.suite import analyse
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import READ
from driftlab.study.census import Observed

STEMS = """Tag,Latin,gx,gy,DBH
1,oak,0.5,0.5,8.5
1,oak,0.6,0.5,30.5
1,oak,0.7,0.5,12.0
2,oak,2.5,0.0,10.0
3,ash,5.0,2.5,11.5
4,elm,1.5,1.5,9.9
5,elm,1.5,1.5,NA
6,yew,7.5,1.5,50.5
"""
SETTINGS = {
    **{"x": "gx", "y": "gy", "species": "latin", "id": "tag", "minimum": {"column": "dbh", "value": 10}},
    **{"extent": [5, 2.5], "cell_size": 2.5, "origin": [1, 1], "crop": True},
}
SIMULATED = drawn("z z  z  z", "z aa ab z")


def observed(folder, text=STEMS, **changes):
    (folder / "stems.csv").write_bytes(text.encode())
    return Observed(file=folder / "stems.csv", **SETTINGS | changes)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("2,oak", "2,Oak."),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Plot 7, census of 2008\n\n" + text,
        lambda text: text.replace("\n", "\n\n,,,,\n"),
    ],
)
def test_a_census_counts_individuals_over_the_minimum_inside_the_plot(tmp_path, caplog, saved):
    caplog.set_level(READ)
    tally = Overlay(observed(tmp_path, saved(STEMS)), site_of(SIMULATED)).tally
    ash, oak = 0, 1
    assert list(zip(tally.species, tally.x, tally.individuals, strict=True)) == [
        (ash, 1, 1),
        (oak, 0, 1),
        (oak, 1, 1),
    ]
    assert "2 species, 3 individuals" in caplog.text and "1 row outside the plot" in caplog.text


def test_runs_are_cut_to_the_plot_and_thinned_to_the_census(tmp_path):
    runs = [(replicate, 0.1, SIMULATED) for replicate in range(200)]
    census = analyse(site_of(SIMULATED), runs, {}, observed(tmp_path))["census"]
    assert census.observed_abundance.values.tolist() == [2, 1]
    assert (census.abundance.sum("rank") == 3).all()
    # Three of a, a, a and b miss b one time in four.
    assert (census.abundance.sel(rank=1) == 3).mean() == pytest.approx(0.25, abs=4 * np.sqrt(3 / 16 / 200))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"species": "sp"}, "no column `sp`"),
        ({"origin": [3, 1]}, "columns 3 to 4 .* but the sample lies in columns 0 to 3"),
        ({"origin": [0, 0]}, "has 3 individuals in the plot, and the simulation samples only 2"),
        ({"corner": [1000, 0], "crop": False}, r"run from \[0.6, 0.0\] to \[7.5, 2.5\]"),
        (
            {"minimum": {"column": "dbh", "value": 100}},
            "no row is left without the 8 rows whose `dbh` is under 100",
        ),
        ({"cell_size": 10}, "0 x 0 whole cells"),
    ],
)
def test_mistakes_are_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        Overlay(observed(tmp_path, **changes), site_of(SIMULATED))


def test_a_census_may_not_stand_where_nothing_is_simulated(tmp_path):
    holed = Site(np.array([0, 2, 3]), np.array([1, 1, 1]), np.full(3, 9))
    with pytest.raises(InputError, match="1 of 3 individuals stand in cells that are not simulated"):
        Overlay(observed(tmp_path), holed)


def test_the_scbi_census_has_its_published_trees_and_species(data):
    settings = Observed(
        file=data / "scbi" / "stems.csv", x="x_m", y="y_m", id="tree_id", extent=[400, 640], cell_size=20
    )
    rows, columns = np.indices((32, 20)).reshape(2, -1)
    census = Overlay(settings, Site(columns, rows, np.full(640, 100)))
    assert (census.size, census.tally.richness) == (29_908, 67)
