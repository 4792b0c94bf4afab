"""The studies that ship with driftlab and that its manual shows, and the generated reference."""

import re

import jsonschema
import pytest
import yaml

import driftlab
from driftlab.locations import ROOT
from driftlab.study import reference
from driftlab.study.load import from_config, load, read_yaml
from driftlab.study.model import Study
from driftlab.study.scenario import input_files

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHOWN = {
    f"{page.name}-{at}": yaml.safe_load(block)
    for page in PAGES
    for at, block in enumerate(re.findall(r"^```yaml\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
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
    plan = from_config(whole_study(SHOWN[name]), [])
    assert plan.study.model_fields_set
    for first, *_ in plan.points.values():
        if not input_files(first.experiment) and not first.experiment.sample.lineages:
            cheaply = {"replicates": 1, "speciation": 0.1, "community": False, "backend": "cpu"}
            summary = driftlab.simulate(**first.experiment.simulated() | cheaply)
            assert 1 < summary["richness"].item() < summary["individuals"].item()


def test_the_two_ways_into_the_engine_that_the_manual_shows_agree():
    names = {}
    for block in re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/kernels.md").read_text("utf-8"), re.M | re.S
    ):
        exec(block, names)
    assert (names["summary"]["richness"].values == names["richness"]).all()


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_shipped_study_is_valid(path):
    assert load(path).study.model_fields_set == set(read_yaml(path))


def test_the_first_study_is_valid_with_its_suggestions_switched_on():
    start, suggestions = (ROOT / "config/first.yaml").read_text().split("    # More to try:\n")
    plan = from_config(yaml.safe_load(start + suggestions.replace("    # ", "    ")), [])
    assert plan.study.experiments["forest"].loss and plan.study.experiments["forest"].analyses


def test_the_reference_is_up_to_date():
    for name, text in reference.files().items():
        assert (ROOT / name).read_text("utf-8") == text, "run `make reference`"


def test_the_schema_takes_a_full_study_and_refuses_mistakes():
    validator = jsonschema.Draft202012Validator(reference.schema())
    validator.check_schema(validator.schema)
    study = load(ROOT / "config/config.yaml").study.model_dump(
        mode="json", include={"experiments", "figures"}
    )
    study["experiments"]["forest"]["loss"]["after"] = [0, "equilibrium"]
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
