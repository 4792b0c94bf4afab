"""`driftlab init --map`, on maps whose areas can be counted by eye."""

import contextlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from tests.driftlab.maps import making

import driftlab
from driftlab import cli
from driftlab.init import biology, futures, sizing, text
from driftlab.maps import inventory, layers
from driftlab.plan import checking
from driftlab.plan.steps import Plan
from driftlab.report import assumed
from driftlab.runtime import terminal
from driftlab.scenario.changes import changed
from driftlab.scenario.landscapes import resolve
from driftlab.scenario.preparation import prepare
from driftlab.study.load import load

# Cells of 50 m, four to the hectare. In bands from the west: 100 ha of 1, 200 of 2, 300 of 0 and 400 of 7.
COVER = np.tile(np.repeat(np.uint8([1, 2, 0, 7]), [10, 20, 30, 40]), (40, 1))


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(terminal, "begin_run", lambda: None)
    making.tiff("cover.tif", COVER, making.transform(50))

    def run(*flags, file="cover.tif", origin=("--species", "200")):
        flags += () if {"--species", "--speciation"} & set(flags) else origin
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

    monkeypatch.setattr(biology, "tail_for", lambda *arguments: None)
    monkeypatch.setattr(sizing, "ENGINES", ["independent"])
    assert seconds() <= sizing.BUDGET_SECONDS
    finer = sizing.ROUND_SIZES[sizing.ROUND_SIZES.index(written().scenario.grid.cell_size) - 1]
    assert finer >= 30 and seconds("--cell-size", str(finer)) > sizing.BUDGET_SECONDS
    monkeypatch.setattr(sizing, "ENGINES", ["independent", "multiscale"])
    assert seconds() <= sizing.BUDGET_SECONDS
    assert (written().scenario.grid.cell_size, written().engine) == (30, "multiscale")


def simulated(**changes):
    keys = yaml.safe_load(Path("mine/study.yaml").read_text())["experiments"]["forest"]
    with contextlib.chdir("mine"):
        return driftlab.run_experiment(**keys | changes)


def test_it_needs_the_species_or_the_speciation(init, tmp_path):
    with pytest.raises(SystemExit, match="`--species 200`.*`--speciation`"):
        init("--habitat", "1", origin=())
    assert not (tmp_path / "mine").exists()
    init("--habitat", "1", "--species", "40")
    assert (written().richness, written().speciation) == (40, [])
    init("--habitat", "1", "--speciation", "1e-4", "--replace")
    assert (written().richness, written().speciation) == (None, [1e-4])


def test_an_island_shares_species_with_the_mainland_through_a_fat_tail(init):
    init("--habitat", "1,2")
    assert written().scenario.dispersal.kind == "normal"
    cover = np.pad(np.ones((20, 20), np.uint8), [(0, 0), (0, 80)])
    cover[:8, -8:] = 1  # 3.6 km away
    making.tiff("island.tif", cover, making.transform(50))
    init("--habitat", "1", "--species", "40", "--replace", file="island.tif")
    kernel = written().scenario.dispersal
    median = 40 * np.sqrt(2 * np.log(2))  # of a normal kernel's jumps
    assert (1 + median**2 / kernel.shape) ** -kernel.tail == pytest.approx(0.5, abs=0.005)
    community = simulated(forecast=None, replicates=1, engine="multiscale")["community"]
    species, across = community["species"].values, community["x"].values > 50
    assert np.isin(np.unique(species[across]), species[~across]).mean() > 0.5


def test_the_untouched_forest_keeps_its_species_for_a_century_and_a_fragments_cost_rises(init):
    init(
        "--habitat",
        "1,2",
        "--keep",
        "west=1",
        "--species",
        "60",
        "--per-hectare",
        "200",
        "--start-year",
        "2000",
    )
    forecast = simulated(replicates=20)["forecast"].to_dataset().swap_dims(after="year")
    assert forecast["extinctions_mean"].sel(future="unchanged", year=2100) < 0.01 * 60
    cost = forecast["excess_extinctions_mean"].sel(future="west")
    assert cost.sel(year=7000) > cost.sel(year=2000)


@given(st.integers(10, 10**10), st.floats(0, 0.4))
def test_the_least_age_leaves_a_lineage_for_each_species(individuals, power):
    species = round(individuals**power)
    assert individuals / (1 + biology.origins(individuals, species, None, 4).min_age) >= species


def test_the_pool_has_its_species(init):
    init("--habitat", "1,2", "--species", "40", "--pool-species", "90")
    pool = written().pool
    theta = pool.individuals * pool.speciation / (1 - pool.speciation)
    assert np.sum(theta / (theta + np.arange(pool.individuals))) == pytest.approx(90, rel=1e-3)


def test_a_later_map_is_a_future_in_its_year_and_the_baseline_of_its_reserves(init):
    making.tiff("later.tif", np.where(COVER == 1, 7, COVER), making.transform(50))
    making.polygons("park.gpkg", [making.box(0, 0, 1000, 1000)])
    said = init(
        "--habitat", "1,2", "--start-year", "2001", "--later", "2015=later.tif", "--reserves", "park.gpkg"
    )
    assert "'as in 2015' has 66.7% of today's 300 ha" in said
    assert trees(written()) == {"today": 150_000, "as in 2015": 100_000, "as in 2015, with reserves": 125_000}
    forecast = written().forecast
    assert (forecast.baseline, forecast.futures["as in 2015"].at) == ("as in 2015", 14 / 25)
    assert forecast.years == [2001, 2015, 2051, 2101, 2501, 7001]


@pytest.mark.parametrize("past", ["1", "earlier.tif"])
def test_a_past_loss_goes_on_at_its_own_rate_and_a_plan_is_set_against_it(init, past):
    making.tiff("earlier.tif", np.where(COVER == 1, 2, COVER), making.transform(50))
    making.polygons("park.gpkg", [making.box(0, 0, 1000, 1000)])
    flags = "--past", past, "--past-years", "20", "--start-year", "2020", "--until", "2100"
    said = init("--habitat", "2,7", *flags, "--protect", "30%", "--reserves", "park.gpkg")
    assert "The past lost 100 ha, and 5 ha a year go" in said and "'as usual' has 33.3% of today's" in said
    forecast = written().forecast
    clearing = forecast.futures[forecast.baseline].clearing
    assert (clearing.hectares_a_year, clearing.until, bool(clearing.spare)) == (5, 2100, True)
    assert 2100 in forecast.years and forecast.plans["best 30%"].share == 0.3
    lost = layers.read_layer(clearing.risk.past, "mask", None).values
    np.testing.assert_array_equal(lost > 0, COVER == 1)


def test_a_plan_with_no_threat_gets_a_guessed_one_and_says_so(init, caplog):
    init("--habitat", "2,7", "--protect", "0.1")
    assert written().assumed["forecast.futures.as usual.clearing.hectares_a_year"] == 300 / 75
    assert written().forecast.baseline == "as usual" and "a plan needs a threat" in caplog.text
    init("--habitat", "2,7", "--protect", "0.1", "--keep", "same=2,7", "--keep", "less=7", "--replace")
    assert written().forecast.baseline == "less"


def test_types_and_edges_reach_the_study(init):
    making.tiff("height.tif", np.tile(np.arange(50, dtype=np.int16), (20, 1)), making.transform(100))
    init(
        "--habitat",
        "1,2,7",
        "--types",
        "height.tif",
        "--breaks",
        "10,40",
        "--edge",
        "100",
        "--edge-density",
        "0.5",
    )
    setup = prepare(written())
    # Four columns of 10 ha lie within 100 m of the band of 0.
    assert len(setup.guild_names) == 4 and setup.sample.size == pytest.approx(500 * (700 - 0.5 * 40), abs=10)
    assert {"scenario.types.generalists", "scenario.edge_effect.turnover"} <= set(written().assumed)
    assert "scenario.edge_effect.density" not in written().assumed


def test_what_no_flag_gave_is_listed_until_it_is_changed(init):
    def keys():
        return set(re.findall(r"\(`(.*)`\)", "\n".join(assumed.listed([written()]))))

    init("--habitat", "1,2", "--sigma", "30", "--cell-size", "50")
    guessed = {"scenario.habitat.per_hectare", "scenario.smallest_patch", "protracted.min_age"}
    guessed |= {"forecast.start_year", "forecast.generation_years"}
    assert keys() == guessed | {f"forecast.futures.{name}.density" for name in futures.THINNED}
    study = Path("mine/study.yaml")
    study.write_text(study.read_text().replace("per_hectare: 500}", "per_hectare: 400}"))
    assert guessed - keys() == {"scenario.habitat.per_hectare"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--habitat", "1,4"], "--habitat: cover.tif has no cell of 4"),
        (["--habitat", "forest"], "--habitat: 'forest' should be classes"),
        (["--keep", "3..6"], "--keep: cover.tif has no cell of 3 to 6"),
        (["--keep", "a=1", "--keep", "a=2"], "two futures have one name"),
        (["--keep", "a=1,b=2"], "holds several futures"),
        (["--keep", "unchanged=1"], "--keep: 'unchanged' is the future that every forecast has"),
        (["--species", "5", "--speciation", "1e-4"], "^error: --species decides --speciation"),
        (["--species", "1e9"], "more than the habitat's 150,000 individuals"),
        (["--species", "50", "--pool-species", "50"], "must be more than --species"),
        (["--later", "2015=cover.tif"], "as --start-year"),
        (["--later", "2015=cover.tif", "--start-year", "2020"], "not after --start-year"),
        (["--later", "none.tif"], "none.tif does not exist"),
        (["--past", "7"], "--past needs --past-years or --hectares-a-year"),
        (["--past", "2,7", "--past-years", "9"], "--past, 2, 7, overlaps --habitat"),
        (["--past", "cover.tif", "--past-years", "9"], "no habitat that --map lacks"),
        (["--hectares-a-year", "3", "--until", "2000"], "--until should be after"),
        (["--protect", "30"], "--protect: .* as in 0.3 or 30%"),
        (["--protect", "0.3", "--keep", "1,2"], "needs a future that loses habitat"),
        (["--breaks", "3"], "--breaks needs --types"),
        (["--types", "none.tif"], "none.tif .*does not exist"),
        (["--edge", "20"], "no habitat would count as edge"),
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
    line = f"{text.as_yaml(name)}: {text.as_yaml({'file': name})}"
    assert yaml.safe_load(line) == YAML(typ="safe", pure=True).load(line) == {name: {"file": name}}
