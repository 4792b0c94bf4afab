"""The studies that ship with driftlab and that its manual shows, and the generated reference."""

import ast
import doctest
import importlib
import inspect
import operator
import re

import jsonschema
import matplotlib
import numpy as np
import pytest
import yaml
from tests.manual import PAGES, blocks, execute

import driftlab
from driftlab.reference import PUBLIC, files
from driftlab.report import methods
from driftlab.runtime.locations import ROOT
from driftlab.study import reference
from driftlab.study.load import load
from driftlab.study.model import Study
from driftlab.study.scenario import input_files
from driftlab.study.syntax import read_yaml

SHOWN = {
    f"{page.name}-{at}": yaml.safe_load(block)
    for page in PAGES
    for at, block in enumerate(blocks(page, "yaml"))
}
SHIPPED = sorted([*ROOT.glob("config/*.yaml"), *ROOT.glob("examples/*/study.yaml")])
MAP = {"kind": "map", "habitat": "habitat.tif", "dispersal": {"kind": "normal", "sigma": 1}}


def whole_study(shown):
    """A block may show a study, or some keys of one of its experiments."""
    if set(shown) <= set(Study.model_fields):
        return shown
    return {"experiments": {"shown": {"scenario": MAP, "speciation": 0.1} | shown}}


@pytest.mark.parametrize("name", SHOWN)
def test_a_study_in_the_manual_is_valid_and_simulates_if_it_needs_no_file(name):
    plan = load(changes=whole_study(SHOWN[name]))
    assert plan.study.model_fields_set
    for first, *_ in plan.points.values():
        if not input_files(first.experiment) and not first.experiment.sample.lineages:
            cheaply = {"replicates": 1, "speciation": 0.1, "community": False, "backend": "cpu"}
            if first.experiment.richness:
                del cheaply["speciation"]
            summary = driftlab.simulate(**first.experiment.simulated() | cheaply)
            assert 1 < summary["richness"].item() < summary["individuals"].item()


@pytest.mark.parametrize("name", SHOWN)
def test_a_study_in_the_manual_has_methods_with_no_raw_values(name):
    for first, *_ in load(changes=whole_study(SHOWN[name])).points.values():
        text = " ".join(methods.sentences(first.experiment, []))
        assert "We traced" in text and not re.search(r"None|[{}\[\]]", text), text


@pytest.fixture(scope="module")
def names():
    """What the kernel library's page leaves, given the arrays that it searches."""
    random = np.random.default_rng(0)
    points, centres = random.uniform(0, 9, (40, 2)), random.uniform(0, 9, (7, 2))
    given = {"points": points, "centres": centres, "k": 2, "mass": np.arange(40.0), "totals": np.zeros(7)}
    return execute("docs/kernels.md", **given, lower=points, upper=points, radii=2.5)


def test_the_manuals_call_of_the_engine_agrees_with_simulate(names):
    summary = driftlab.simulate(
        scenario=MAP | {"habitat": names["demes"]}, speciation=[1e-3, 1e-2], replicates=10
    )
    assert (summary["richness"].values == names["richness"]).all()


def test_the_manuals_partitions_are_those_in_its_comments(names):
    calls = re.findall(r"^(.*) = .*  # (\[.*)", "".join(blocks("docs/kernels.md", "python")), re.M)
    assert len(calls) == 3
    for results, comment in calls:
        assert ", ".join(str(names[name]) for name in results.split(", ")) == comment


def test_the_manuals_searches_agree_with_all_distances(names):
    near = np.linalg.norm(names["centres"][:, None] - names["points"], axis=2) <= 2.5
    assert names["counts"].tolist() == near.sum(axis=1).tolist()
    assert names["totals"].tolist() == (near @ names["mass"]).tolist()


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_shipped_study_is_valid(path):
    assert load(path).study.model_fields_set == set(read_yaml(path))


def test_the_first_study_is_valid_with_its_suggestions_switched_on():
    start, suggestions = (ROOT / "config/first.yaml").read_text().split("    # More to try:\n")
    plan = load(changes=yaml.safe_load(start + suggestions.replace("    # ", "    ")))
    assert plan.study.experiments["forest"].analyses and len(plan.points["forest"]) == 2
    assert plan.study.experiments["forest"].forecast


def test_the_reference_is_up_to_date():
    for name, text in files().items():
        assert (ROOT / name).read_text("utf-8") == text, "run `make reference`"


def test_each_public_function_describes_its_parameters_and_result_and_its_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"np": np}
    for module, member in ((importlib.import_module(at), each) for at in PUBLIC for each in PUBLIC[at]):
        if (found := operator.attrgetter(member)(module)) is driftlab.InputError:
            continue
        text, signature = inspect.getdoc(found), inspect.signature(found)
        assert re.findall(r"^    (\w+):", text, re.M) == [
            each for each in signature.parameters if each != "self"
        ]
        assert ("Returns:" in text) != (inspect.isclass(found) or signature.return_annotation is None), member
        example = doctest.DocTestParser().get_doctest(
            text, names | vars(module) | {member: found}, member, None, 0
        )
        with matplotlib.rc_context():
            assert example.examples and not doctest.DocTestRunner().run(example, clear_globs=False).failed
        names = example.globs


def test_the_schema_takes_a_full_study_and_refuses_mistakes():
    validator = jsonschema.Draft202012Validator(reference.schema())
    validator.check_schema(validator.schema)
    study = load(ROOT / "config/config.yaml").study.model_dump(
        mode="json", include={"experiments", "figures"}
    )
    study["experiments"]["forest"]["loss"] = {"baseline": "old.tif", "after": [0, "equilibrium"]}
    validator.validate(study)
    assert not validator.is_valid({"figures": {"dpi": 5}}) and not validator.is_valid({"figure": {}})


def test_every_key_is_described():
    assert not re.findall(r"^\| `(?!kind`)\w+` .*\|  \|$", reference.page(), re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_messages_that_the_manual_quotes_are_in_the_source():
    files = [*ROOT.glob("workflow/driftlab/**/*.py"), ROOT / "kernels/driftkernels/backend.py"]
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    source = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    page = " ".join((ROOT / "docs/troubleshooting.md").read_text("utf-8").split())
    quotes = re.findall(r'"(.+?)"', " ".join(re.findall(r' - (".+?"):', page)))
    assert quotes and not [part for quote in quotes for part in quote.split(" … ") if part not in source]
