"""`driftlab init --map`, on maps whose areas can be counted by eye."""

import sys

import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from scipy import stats
from tests.driftlab.maps import making

from driftlab import cli
from driftlab.init import draft, sizing
from driftlab.maps import inventory
from driftlab.plan import checking
from driftlab.plan.steps import Plan
from driftlab.runtime import terminal
from driftlab.scenario.changes import changed
from driftlab.scenario.landscapes import resolve
from driftlab.study.load import load

# Cells of 50 m, four to the hectare. In bands from the west: 100 ha of 1, 200 of 2, 300 of 0 and 400 of 7.
COVER = np.tile(np.repeat(np.uint8([1, 2, 0, 7]), [10, 20, 30, 40]), (40, 1))


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(terminal, "begin_run", lambda: None)
    making.tiff("cover.tif", COVER, making.transform(50))

    def run(*flags, file="cover.tif"):
        monkeypatch.setattr(sys, "argv", ["driftlab", "init", "mine", "--map", file, *flags])
        cli.main()
        return " ".join(capsys.readouterr().out.split())

    return run


def written():
    return load("mine/study.yaml").study.experiments["forest"]


def trees(experiment):
    """Today, and in each future."""
    futures = experiment.forecast.futures
    later = {name: changed(experiment.scenario, each.changes(), None) for name, each in futures.items()}
    scenarios = {"today": experiment.scenario} | later
    return {name: resolve(each)[0].demes.sum() for name, each in scenarios.items()}


def test_the_map_is_listed_and_the_study_holds_the_classes_that_were_named(init, caplog):
    making.polygons("park.gpkg", [making.box(0, 0, 1000, 1000)])  # 50 ha of each of 1 and 2
    said = init("--habitat", "1,2,7", "--keep", "no: 1=2,7", "--keep", "7", "--reserves", "park.gpkg")
    assert "40 rows x 100 columns of 50 m on the ground; WGS 84 / UTM zone 18N (EPSG:32618)" in said
    assert "0 1,200 300 30.0% 1 400 100 10.0% 2 800 200 20.0% 7 1,600 400 40.0%" in said
    assert "'only 7 kept, with reserves' has 71.4% of today's 700 ha" in said
    hectares = {"today": 700, "no: 1": 600, "no: 1, with reserves": 650}
    hectares |= {"only 7 kept": 400, "only 7 kept, with reserves": 500}
    assert trees(written()) == {name: 500 * each for name, each in hectares.items()}
    assert (written().scenario.grid.cell_size, written().engine) == (50, "independent")
    assert not caplog.records


def test_without_the_habitat_it_lists_the_classes_and_stops(init, capsys, tmp_path):
    with pytest.raises(SystemExit, match="`--habitat 1,2,3`"):
        init()
    assert "7 1,600 400 40.0%" in " ".join(capsys.readouterr().out.split())
    assert not (tmp_path / "mine").exists()


def test_without_futures_the_habitat_is_thinned_and_a_study_is_replaced_only_if_asked(init):
    init("--habitat", "1,2,7")
    assert list(trees(written()).values()) == pytest.approx([350_000, 175_000, 87_500], abs=20)
    with pytest.raises(SystemExit, match="exists already.*--replace"):
        init("--habitat", "2")
    init("--habitat", "2", "--replace")
    assert written().scenario.habitat.classes == [2]


def test_a_future_that_turns_other_land_into_habitat_is_warned_of(init, caplog):
    init("--habitat", "1", "--habitat", "2", "--keep", "cleared=2,7")
    assert written().scenario.habitat.classes == [1, 2]
    assert "'cleared', 400 ha that are no habitat today" in caplog.text


def test_classes_of_a_map_of_amounts_are_warned_of(init, caplog):
    making.tiff("percent.tif", np.tile(np.arange(100, dtype=np.uint8), (40, 1)), making.transform(50))
    init("--habitat", "30,99", file="percent.tif")
    assert "only the cells of exactly 30, 99" in caplog.text


def test_a_range_a_region_and_a_band_reach_the_study(init):
    making.tiff(
        "percent.tif", [COVER, np.tile(np.arange(100, dtype=np.uint8), (40, 1))], making.transform(50)
    )
    making.polygons("north.gpkg", [making.box(0, 0, 5000, 500)])
    with pytest.raises(SystemExit, match="`--band 1`"):
        init(file="percent.tif")
    said = init("--band", "2", "--habitat", "30..99", "--region", "north.gpkg", file="percent.tif")
    assert "0 to under 9.9 100 25 10.0%" in said
    assert trees(written())["today"] == 70 * 10 / 4 * 500


def test_a_crs_that_the_map_lacks_reaches_the_study(init):
    making.tiff("bare.tif", COVER, making.transform(50), crs=None)
    with pytest.raises(SystemExit, match="`--crs EPSG:CODE`"):
        init("--habitat", "2", file="bare.tif")
    init("--habitat", "2", "--crs", making.UTM, file="bare.tif")
    assert trees(written())["today"] == 200 * 500


def test_a_large_map_is_counted_in_a_sample(init, monkeypatch):
    monkeypatch.setattr(inventory, "MOST_READ", 1000)
    said = init("--habitat", "2")
    assert "of 50 m" in said and "2 800 200 20.0%" in said and "one of every 2 rows" in said
    assert "100,000 or so individuals" in said


def test_the_cell_is_the_finest_round_one_that_fits_the_budget(init, monkeypatch):
    specks = np.random.default_rng(1).random((200, 200)) < 0.25  # finer cells keep more of them apart
    making.tiff("specks.tif", specks.astype(np.uint8))

    def seconds(*flags):
        flags = "--habitat", "1", "--keep", "1", *flags
        init("--speciation", "1e-9", "--sigma", "5", "--replace", *flags, file="specks.tif")
        return checking.estimate(Plan(load("mine/study.yaml")), "forest").work.seconds(1)

    monkeypatch.setattr("driftlab.scenario.specks.NOTABLE", 1)
    monkeypatch.setattr(sizing, "ENGINES", ["independent"])
    assert seconds() <= sizing.BUDGET_SECONDS
    finer = sizing.ROUND_SIZES[sizing.ROUND_SIZES.index(written().scenario.grid.cell_size) - 1]
    assert finer >= 30 and seconds("--cell-size", str(finer)) > sizing.BUDGET_SECONDS
    monkeypatch.setattr(sizing, "ENGINES", ["independent", "multiscale"])
    assert seconds() <= sizing.BUDGET_SECONDS
    assert (written().scenario.grid.cell_size, written().engine) == (30, "multiscale")


def test_specks_that_would_hold_many_of_the_species_are_reached_by_a_fat_tail(init):
    cover = np.pad(np.ones((40, 40), np.uint8), [(0, 0), (0, 60)])
    cover[:3, 60:63] = cover[-3:, -3:] = 1
    making.tiff("specks.tif", cover, making.transform(50))
    init("--habitat", "1", "--speciation", "1e-4", file="specks.tif")
    assert written().scenario.dispersal.kind == "normal"
    said = init("--habitat", "1", "--speciation", "1e-8", "--replace", file="specks.tif")
    assert "2 isolated specks would each breed one of about 3 species" in said
    kernel = written().scenario.dispersal
    assert stats.t(2 * kernel.tail, scale=np.sqrt(kernel.shape / kernel.tail / 2)).std() == pytest.approx(40)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--habitat", "1,4"], "--habitat: cover.tif has no cell of 4"),
        (["--habitat", "forest"], "--habitat: 'forest' should be classes"),
        (["--keep", "3..6"], "--keep: cover.tif has no cell of 3 to 6"),
        (["--keep", "a=1", "--keep", "a=2"], "two futures have one name"),
        (["--keep", "a=1,b=2"], "holds several futures"),
        (["--keep", "unchanged=1"], "--keep: 'unchanged' is the future that every forecast has"),
        (["--per-hectare", "0"], "--per-hectare: '0' should be greater"),
        (["--reserves", "cover.tif"], "is no shapefile"),
        (["--region=1,2,3,4"], "--region .* does not overlap"),
        (["--map", "plain.npy"], "no position on the Earth"),
        (["--map", "none.tif"], "none.tif does not exist"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(init, tmp_path, flags, message):
    np.save("plain.npy", COVER)
    with pytest.raises(SystemExit, match=message):
        init(*flags, *([] if "--habitat" in flags else ["--habitat", "1,2"]))
    assert not (tmp_path / "mine").exists()


@given(st.lists(st.sampled_from([*"aNo1e._-/ ~:#,{'\"\\é\n\t\x85\U0001f332"]), min_size=1).map("".join))
@example("No")
@example("1e3")
@example("a, b: #c")
def test_a_name_stays_text_in_both_versions_of_yaml(name):
    line = f"{draft._yaml(name)}: {draft._yaml({'file': name})}"
    assert yaml.safe_load(line) == YAML(typ="safe", pure=True).load(line) == {name: {"file": name}}
