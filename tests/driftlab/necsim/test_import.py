import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from driftlab.necsim import ron
from driftlab.necsim.study import import_ron
from driftlab.runtime.errors import InputError
from driftlab.study.load import load

NON_SPATIAL = "NonSpatial(area: (10, 2_0), deme: 3,)"
MAP = 'SpatiallyExplicit(habitat: "h.tif", dispersal: r#"d.tif"#, %s)'
MAP_KEYS = {
    "kind": "map",
    "habitat": {"file": "h.tif", "values": "counts"},
    "dispersal": {"kind": "matrix", "file": "d.tif"},
}
INFINITE = "AlmostInfinite(sample: Rectangle(origin: (x: 0, y: 0), width: 4, height: 5), dispersal: %s)"
PAUSE = 'pause: Pause(before: 100.0, config: "resume.ron", destiny: List),'


def configuration(scenario=NON_SPATIAL, more=""):
    return f"""#![enable(implicit_some)]
( /* a /* nested */ comment */
    speciation: 1e-2, // per birth
    scenario: {scenario},
    {more}
)"""


@pytest.fixture
def imported(tmp_path):
    def imported(*parts):
        (tmp_path / "my run.ron").write_text(configuration(*parts))
        study, notes = import_ron(tmp_path / "my run.ron")
        (tmp_path / "study.yaml").write_text(study)
        return yaml.safe_load(study)["experiments"]["my_run"], "\n".join(notes)

    return imported


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        (NON_SPATIAL, {"kind": "non_spatial", "individuals": 600}),
        (
            "SpatiallyImplicit(local_area: (2, 3), local_deme: 5, meta_area: (7, 10), meta_deme: 11, "
            "migration: .1)",
            {"kind": "spatially_implicit", "local": 30, "metacommunity": 770, "migration": 0.1},
        ),
        (
            "AlmostInfinite(sample: Circle(radius: 4), dispersal: Normal(sigma: 2.), downscale: None)",
            {
                "kind": "infinite",
                "area": {"kind": "circle", "radius": 4},
                "dispersal": {"kind": "normal", "sigma": 2, "rounding": "nearest"},
            },
        ),
        (
            "AlmostInfinite(sample: Rectangle(origin: (x: 0, y: 0), width: 4, height: 5), dispersal: "
            "Clark2Dt(shape_u: 3.0, tail_p: 2.0))",
            {
                "kind": "infinite",
                "area": {"kind": "rectangle", "width": 4, "height": 5},
                "dispersal": {"kind": "clark2dt", "shape": 3, "tail": 2, "rounding": "nearest"},
            },
        ),
        (
            "WrappingNoise(seed: -1, coverage: 0.5, scale: 0.1, persistence: 0.4, octaves: 2, sigma: 1.5, "
            "sample: Rectangle(origin: (x: 0, y: 0), width: 8, height: 9))",
            {
                "kind": "noise",
                "area": {"kind": "rectangle", "width": 8, "height": 9},
                "dispersal": {"kind": "normal", "sigma": 1.5, "rounding": "nearest"},
                "coverage": 0.5,
                "scale": 0.1,
                "persistence": 0.4,
                "octaves": 2,
                "seed": 2**63 - 1,
            },
        ),
        (MAP % "", {**MAP_KEYS, "repair": "off_by_one"}),
        (MAP % 'turnover: Map("t.tif"), mode: FixMe', {**MAP_KEYS, "repair": "fix", "turnover": "t.tif"}),
    ],
)
def test_each_scenario_gives_a_valid_study(imported, tmp_path, scenario, expected):
    more = """sample: Sample(percentage: 0.5, origin: Habitat, mode: Genesis),
        rng: Seed(9007199254740993), algorithm: Gillespie(),"""
    experiment, notes = imported(scenario, more)
    rest = {"speciation": 0.01, "sample": {"fraction": 0.5}, "seed": 2**53 + 1, "engine": "sequential"}
    assert experiment == {"scenario": expected, **rest} and "does not know" not in notes
    for name in "hdt":
        (tmp_path / f"{name}.tif").touch()
    assert load(tmp_path / "study.yaml").study.experiments["my_run"].speciation == [0.01]


@pytest.mark.parametrize(
    ("scenario", "rate"), [(NON_SPATIAL, 0.5), (MAP % "", 0.5), (MAP % "turnover: Uniform(4.0)", 4)]
)
def test_a_pause_comes_after_as_many_deaths_as_it_did(imported, scenario, rate):
    experiment, _ = imported(scenario, PAUSE)
    assert experiment["pause_before"][0] * experiment["scenario"].get("turnover", 1) == 100 * rate


@pytest.mark.parametrize(
    ("scenario", "more", "spellings"),
    [
        (INFINITE % "Normal(sigma: 2.0)", "", {"Normal": "Gaussian", "Rectangle": "Extent"}),
        (INFINITE % "Clark2Dt(shape_u: 2.0, tail_p: 0.5)", "", {"shape_u": "u", "tail_p": "p"}),
        (
            MAP % "turnover: Uniform(3.0), mode: Strict",
            "algorithm: EventSkipping()",
            {"habitat": "habitat_map", "dispersal": "dispersal_map", "mode": "loading_mode"}
            | {"Uniform": "Rate", "EventSkipping": "SkippingGillespie"},
        ),
        (
            MAP % "turnover: Uniform(3.0)",
            "algorithm: Gillespie()",
            {"Uniform": "UniformRate", "Gillespie": "Classical"},
        ),
        (
            "SpatiallyImplicit(local_area: (2, 3), local_deme: 5, meta_area: (7, 1), meta_deme: 9, "
            "migration: .1)",
            'rng: Seed(7), log: EventLog(directory: "d"), algorithm: CUDA(), sample: Sample(percentage: 0.5)',
            {key: f"{key}_probability_per_generation" for key in ("migration", "speciation")}
            | {"rng": "randomness", "log:": "event_log:", "CUDA": "Cuda"}
            | {"sample: Sample(percentage: 0.5)": "sample_percentage: 0.5"},
        ),
    ],
)
def test_every_spelling_gives_the_same_study(tmp_path, scenario, more, spellings):
    file, text = tmp_path / "a.ron", configuration(scenario, more)
    file.write_text(text)
    study, notes = import_ron(file)
    for usual, other in spellings.items():
        assert usual in text
        file.write_text(text := text.replace(usual, other))
        assert import_ron(file)[0] == study and len(import_ron(file)[1]) <= len(notes)


def test_the_outer_brackets_may_be_left_out():
    assert str(ron.parse("a: 1, b: B(c: 2),", "file")) == "(a: 1, b: B(c: 2))"


def test_a_partition_becomes_shards(imported):
    mode = "IsolatedLandscape(partition: Partition(rank: 1, size: 4))"
    experiment, notes = imported(NON_SPATIAL, f"algorithm: CUDA(parallelism_mode: {mode})")
    assert (experiment["shards"], experiment["shard_by"]) == (4, "landscape")
    assert "partition.rank: 1" in notes and "backend" not in experiment


def test_reporters_become_outputs(imported):
    more = """algorithm: EventSkipping(), log: Some(EventLog(directory: "log")),
        reporters: [Plugin(library: "x.so", reporters: [
            Biodiversity(), Tree(output: "t.trees"), Csv(output: "e"), LocationSpeciesFeather(), Mine(),
        ])]"""
    experiment, notes = imported(NON_SPATIAL, more)
    expected = {
        "events": "all",
        "genealogy": True,
        "exports": ["events", "locations"],
        "engine": "independent",
    }
    assert expected.items() <= experiment.items()
    for phrase in "Mine`: not carried over", "t.trees", "log.directory", "became `engine: independent`":
        assert phrase in notes


@pytest.mark.parametrize(
    ("more", "note"),
    [
        ("rng: Entropy", "`rng: Entropy`: not carried over"),
        (f"rng: Seed({2**64 - 1})", f"became {2**63 - 1}"),
        ("algorithm: Independent(delta_t: 2.0)", "`algorithm.delta_t: 2.0`: not carried over"),
        ("partitioning: MPI(world: 4)", "`partitioning: MPI(world: 4)`: not carried over"),
        ('sample: Sample(origin: Bincode(file: "x"), mode: Resume)', "WHOLE HABITAT"),
        ("algorithm: Independent(colour: Red)", "line 5, column 36"),
    ],
)
def test_nothing_is_dropped_silently(imported, more, note):
    assert note in imported(NON_SPATIAL, more)[1]


@pytest.mark.parametrize(
    ("scenario", "more", "message"),
    [
        ("NonSpatial(area: (1, 2) deme: 3)", "", "line 4, column 39: expected `,` or `.`, but found `deme`"),
        ("NonSpatial(area: (1, 2))", "", "line 4, column 15: .*lacks the field `deme`"),
        ("NonSpatial(area: (1, 2), deme: 1.5)", "", "line 4, column 46: .*whole number"),
        ("NonSpatal()", "", "did you mean `NonSpatial`"),
        ("NonSpatial(area: (4294967296, 4294967296), deme: 1)", "", "cannot run"),
        (NON_SPATIAL, "speciation: 0.1", "line 5, column 5: duplicate field"),
        (NON_SPATIAL, "/* rng", "line 5, column 5: this comment never ends"),
        (NON_SPATIAL, 'log: "x', "line 5, column 10: .*close the quotation"),
        (NON_SPATIAL, "rng: Seed(1", "line 6, column 2: .*the end of the file"),
        (NON_SPATIAL, "sample: Sample(percentag: 0.1)", "could change the model; did you mean `percentage`"),
        (NON_SPATIAL, "colour: Red", "line 5, column 13: `colour: Red` is not known here"),
        (INFINITE % "Clark2Dt(u: 2.0, tail: 0.5)", "", "did you mean `tail_p`"),
        (INFINITE % "Clark2Dt(u: 2.0, p: 0.5, tail_p: 2.0)", "", "another spelling of `tail_p`"),
        (NON_SPATIAL, "log: " + "1" * 200_000 + "x", "is not a value or a name"),
        ("(" * 5000, "", "brackets nest"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_position(imported, scenario, more, message):
    with pytest.raises(InputError, match=message):
        imported(scenario, more)


@settings(max_examples=200)
@given(st.data())
def test_no_cut_of_a_configuration_is_read_as_whole(data):
    text = configuration(MAP % "turnover: Uniform(0x1)", PAUSE)
    with pytest.raises(InputError, match=r"file, line \d+, column \d+"):
        ron.parse(text[: data.draw(st.integers(0, len(text) - 1))], "file")


def test_the_command_prints_the_study_and_keeps_notes_apart(tmp_path):
    (tmp_path / "a.ron").write_text(configuration(more="rng: Entropy"))
    done = subprocess.run(
        [sys.executable, "-m", "driftlab", "import-ron", tmp_path / "a.ron"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert yaml.safe_load(done.stdout)["experiments"]["a"]["scenario"]["individuals"] == 600
    assert "Entropy" in done.stderr and "Entropy" not in done.stdout
