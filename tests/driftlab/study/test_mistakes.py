"""What newcomers get wrong, and what they are told."""

import pytest

import driftlab
from driftlab import InputError
from driftlab.study.load import load

STUDY = """\
experiments:
  forest:
    scenario:
      kind: map
      habitat: forest.tif
      dispersal: {kind: normal, sigma: 2}
    speciation: 1e-3
    replicates: 5
"""
LAST = "replicates: 5"


def doubling(form):
    return "\n    ".join(["0: &0 {a: 1}", *(f"{n + 1}: &{n + 1} {form.format(n)}" for n in range(40))])


# The right text, what stands in its place, and the cause and the remedy in the message.
MISTAKES = [
    ("speciation:", "speciaton:", "forest.speciaton: unknown key", "did you mean `speciation`"),
    ("experiments:", "experiment:", "experiment: unknown key", "did you mean `experiments`"),
    ("kind: map", "kind: Map", "scenario.kind: 'Map'", "did you mean `map`"),
    ("kind: normal", "kind: gaussian", "dispersal.kind: 'gaussian'", "normal, clark2dt, matrix"),
    ("kind: normal, ", "", "dispersal.kind: this key is missing", "normal, clark2dt, matrix"),
    ("sigma: 2", "sigma: -2", "sigma: -2", "greater than or equal to 0"),
    ("sigma: 2", "sigma: 2 km", "sigma: '2 km' is not a number", "write it plainly"),
    ("sigma: 2", "sigma:2", "sigma:2: unknown key", "space after the colon"),
    ("sigma: 2", "sigma: 2,5", "dispersal.5", "decimals with a point"),
    ("sigma: 2", "sigma: [1, 2]", "sigma: [1, 2]", "`sweep`"),
    ("sigma: 2}", "sigma: 2", "from line 6", "check brackets"),
    ("{kind: normal, sigma: 2}", "4", "dispersal: 4", "{kind: ..., ...} with one of: normal"),
    ("1e-3", "5", "speciation: 5", "less than or equal to 1"),
    ("1e-3", "0", "`speciation` is 0", "(0, 1]"),
    ("1e-3", "10^-3", "speciation: '10^-3'", "1e-3"),
    ("1e-3", "1e-3, 1e-4", "speciation: '1e-3, 1e-4'", "list in brackets"),
    ("1e-3", "[]", "speciation: []", "at least 1"),
    ("    speciation: 1e-3\n", "", "speciation: this key is missing", "add it"),
    ("    speciation", "      speciation", "scenario.speciation: unknown key", "its place is `speciation`"),
    ("    speciation", "\tspeciation", "line 7", "no tabs"),
    ("speciation: ", "speciation = ", "from line 7", "colons"),
    (LAST, "replicates: 2.5", "replicates: 2.5", "whole number"),
    (LAST, "speciation: 1", "line 8: duplicate key `speciation`", "keep one"),
    (LAST, "sample: 0.1", "sample: 0.1", "fraction"),
    (LAST, "density: 4", "forest.density: unknown key", "`scenario.density`"),
    (LAST, "sweep: {sigma: [1, 2]}", "sweep's point sigma = 1", "`scenario.dispersal.sigma`"),
    (LAST, "analyses: [species-area]", "unknown key", "`species_area`"),
    (LAST, "loss: old.tif", "loss: 'old.tif'", "baseline"),
    (LAST, "history: {before: 3}", "history: {'before': 3}", "brackets"),
    ("  forest:\n", "", "the experiment has no name", "indent"),
    ("forest.tif", r'"C:\Users\forest.tif"', "line 5", "single quotes"),
    ("experiments:", "title: Loss: a study\nexperiments:", "line 1", "single quotes"),
    ("experiments:", "title: 2020-13-45\nexperiments:", "impossible date", "quotes"),
    ("experiments:", "backend: gpu\nexperiments:", "backend: 'gpu'", "'cuda'"),
    ("experiments:", "replicates: 3\nexperiments:", "unknown key", "`experiments.NAME.replicates`"),
    ("forest.tif", "<script>.tif", "habitat: '<script>.tif' has `<script>`", "rename it"),
    ("forest.tif", "a{year}.tif", "habitat: 'a{year}.tif' has `{`", "rename it"),
    ("experiments:", "results: <out>\nexperiments:", "results: '<out>'", "rename it"),
    ("forest.tif", "~maps/a.tif", "habitat: '~maps/a.tif'", "write `~/`"),
    ("experiments:", "results: ~maps\nexperiments:", "nobody's home", "write `~/`"),
    ("1e-3", "[1e-3, 0.1, 0.001]", "duplicate value 0.001", "give each once"),
    (LAST, "[a, b]: 1", "line 8", "where a key should"),
    (LAST, "seed: " + "[" * 60 + "]" * 60, "line 8", "nested more than 50 deep"),
    pytest.param(LAST, "seed:\n    " + "- " * 2000, "nested", "brackets", id="very deep"),
    (LAST, "seed: &loop [*loop]", "line 8", "no alias holds itself"),
    *(
        pytest.param(LAST, doubling(form), "over 1,000,000 values", "fewer aliases", id=form)
        for form in ("[*{0}, *{0}]", "{{<<: [*{0}, *{0}]}}")
    ),
    (STUDY, "", "holds no study", "`experiments:`"),
    *(
        ("forest:", f"{name}:", repr(name), "letters, digits")
        for name in ("my forest", "<script>", "=1+1", "../up", "..", "$(x)")
    ),
]


@pytest.mark.parametrize(("right", "wrong", "cause", "remedy"), MISTAKES)
def test_a_mistake_gets_its_file_cause_and_remedy(tmp_path, right, wrong, cause, remedy):
    (tmp_path / "study.yaml").write_text(STUDY.replace(right, wrong, 1))
    with pytest.raises(InputError) as caught:
        load(tmp_path / "study.yaml")
    for words in "study.yaml", cause, remedy:
        assert words in str(caught.value)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"replicate": 3}, "did you mean `replicates`"),
        ({"scenario": "map"}, "with one of: non_spatial"),
        ({"sample": {"fraction": 1e-6}}, "the sample is empty.*use at least 0.01"),
        (
            {"scenario": {"kind": "map", "habitat": "none.tif", "dispersal": {"kind": "normal", "sigma": 1}}},
            "none.tif",
        ),
    ],
)
def test_python_callers_are_told_the_same(keys, words):
    experiment = {"scenario": {"kind": "non_spatial", "individuals": 100}, "speciation": 0.1}
    with pytest.raises(InputError, match=words):
        driftlab.simulate(**experiment | keys)


@pytest.mark.parametrize("saved", [lambda text: "\ufeff" + text, lambda text: text.replace("\n", "\r\n")])
def test_a_study_saved_on_windows_is_the_same_study(tmp_path, saved):
    file = tmp_path / "study.yaml"
    file.write_text(STUDY)
    clean = load(file)
    file.write_bytes(saved(STUDY).encode())
    assert load(file) == clean


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_by_name(tmp_path, encoding):
    (tmp_path / "study.yaml").write_text("title: Forêt\n" + STUDY, encoding)
    with pytest.raises(InputError, match="save it as UTF-8"):
        load(tmp_path / "study.yaml")


def test_a_year_can_be_a_title(tmp_path):
    (tmp_path / "study.yaml").write_text("title: 2020\nquestion:\n" + STUDY)
    study = load(tmp_path / "study.yaml").study
    assert (study.title, study.question) == ("2020", "")


def test_names_that_differ_only_in_case_are_refused_where_folders_do_not(tmp_path, monkeypatch):
    (tmp_path / "study.yaml").write_text(STUDY.replace("forest:", "forest: &same") + "  Forest: *same\n")
    monkeypatch.setattr("sys.platform", "linux")
    assert list(load(tmp_path / "study.yaml").points) == ["forest", "Forest"]
    monkeypatch.setattr("sys.platform", "darwin")
    with pytest.raises(InputError, match="`forest` and `Forest` would share a folder"):
        load(tmp_path / "study.yaml")
