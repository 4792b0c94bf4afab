"""The report, the `figures` target and the user's own rules, on the example of an analysis."""

import html.parser
import itertools
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import stats
from tests.workflow import browser, warm
from tests.workflow.running import due, run, steps_run

from driftlab.runtime.locations import ROOT, SNAKEFILE
from driftlab.study.syntax import read_yaml

HOSTILE = "<script>alert(1)<script> =1+1 $(x) {y} $a_b_c$"
DRAWING = ["plot_figure/experiments/meadow/diversity", "plot_figure/experiments/meadow/landscape"]
MAPS = ["<script src=x> $(x) $a_b_c$.npy", "=plain.npy"]
OWN_WARNING = """
from driftlab.jobs import log

with job(snakemake):
    log.warning("<b>rare</b> is a matter of taste")
"""


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def pictures(self):
        return {
            figure["data-file"].split("/")[-1]: image["src"]
            for (tag, figure), (_, image) in itertools.pairwise(self.tags)
            if tag == "figure"
        }


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The example, on maps from files, in a folder with spaces and accents."""
    folder = tmp_path_factory.mktemp("report") / "ma forêt"
    shutil.copytree(ROOT / "examples/own_analysis", folder, ignore=shutil.ignore_patterns("results", ".*"))
    study = read_yaml(folder / "study.yaml") | {"title": HOSTILE, "backend": "cpu", "figures": {"dpi": 40}}
    for at, name in enumerate(MAPS):
        np.save(folder / name, np.tri(12, k=at))
    study["experiments"]["meadow"] |= {"sweep": {"scenario.habitat": MAPS}, "shard_by": "landscape"}
    rules = (folder / "rarity.smk").read_text()
    (folder / "rarity.smk").write_text(rules.replace("/meadow/", "/{FOLDERS['meadow'][0]}/"))
    script = (folder / "count_rare.py").read_text()
    (folder / "count_rare.py").write_text(f"{script}\n{OWN_WARNING}")
    run(folder, study)
    return folder, study


def test_the_page_is_whole_in_itself_and_users_text_stays_text(finished):
    folder, _ = finished
    page = Page(folder / "results/report.html")
    assert HOSTILE in page.texts and "script" not in [tag for tag, _ in page.tags]
    addresses = [each[key] for _, each in page.tags for key in ("src", "href") if key in each]
    assert all(address.startswith(("#", "data:image/png;base64,iVBOR")) for address in addresses)
    assert set(page.pictures()) == {"landscape.png", "diversity.png", "rarity.png"}
    assert "Rare species against speciation. Each point is a replicate." in page.texts
    table = pd.read_csv(folder / "results/experiments/meadow/summary.csv")
    assert "'=plain.npy" in set(table["scenario.habitat"])
    for _, runs in table.groupby(["speciation", "scenario.habitat"])["richness"]:
        low, high = stats.ttest_1samp(runs, 0).confidence_interval()
        assert f"{runs.mean():.1f} ({low:.1f} to {high:.1f})" in page.texts


@pytest.mark.parametrize("width", [360, 1280])
def test_in_a_browser_the_answer_comes_first_and_nothing_is_wider_than_the_window(finished, tmp_path, width):
    seen = browser.look_at(finished[0] / "results/report.html", width, tmp_path)
    assert seen["title"] == HOSTILE
    assert seen["sections"][:5] == ["answer", "assumed", "warnings", "figures", "methods"]
    assert seen["answerTop"] < browser.HEIGHT / 2 and not seen["deadLinks"]
    assert seen["pageWidth"] <= width and seen["unfoldedWidth"] <= width
    assert len(seen["pictures"]) == 3 and all(250 < shown <= width for shown in seen["pictures"])
    assert "<b>rare</b> is a matter of taste" in seen["text"] and "Hubbell, S. P. (2001)" in seen["text"]
    assert "shard_by has no effect" in seen["text"]
    assert "SHA-256" not in seen["text"] and "SHA-256" in seen["unfoldedText"]


def test_the_users_rule_counts_between_the_singletons_and_all_species(finished):
    folder, _ = finished
    summary = pd.read_csv(folder / "results/experiments/meadow/summary.csv").iloc[::2]
    both = pd.read_csv(folder / "results/rarity.csv").merge(summary, on=["replicate", "speciation"])
    assert len(both) == 10 and both["rare"].between(both["singletons"], both["richness"]).all()
    assert both["singletons"].sum() < both["rare"].sum() < both["richness"].sum()


def test_a_second_run_does_nothing_and_figures_are_redrawn_without_simulating(finished, tmp_path):
    folder, study = finished
    assert "Nothing to be done" in run(folder)
    for name in "figures/rarity.png", "report.html":
        (folder / "results" / name).unlink()
    output = run(folder)
    assert "plot_rare" in output and "count_rare" not in output and steps_run(output) == []
    assert "rarity.png" in Page(folder / "results/report.html").pictures()
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert due(copy, study | {"figures": {"dpi": 50}}) == DRAWING


def test_figures_works_on_copied_results_with_no_maps_and_no_gpu(finished, tmp_path):
    folder, study = finished
    shutil.copytree(folder / "results", tmp_path / "results", ignore=shutil.ignore_patterns(".*", "figures"))
    output = run(tmp_path, study | {"backend": "cuda", "rules": [], "validation": {}}, "figures")
    assert steps_run(output) == DRAWING and "out of date" not in output
    before, after = (Page(each / "results/report.html").pictures() for each in (folder, tmp_path))
    assert after == {name: before[name] for name in ("landscape.png", "diversity.png")}


def test_figures_follow_new_settings_and_the_page_owns_up_to_results_of_an_earlier_study(finished, tmp_path):
    folder, study = finished
    shutil.copytree(folder / "results", tmp_path / "results")
    edited = {"meadow": study["experiments"]["meadow"] | {"seed": 77}}
    run(tmp_path, study | {"figures": {"dpi": 80}, "rules": [], "experiments": edited}, "figures")
    (notice,) = [text for text in Page(tmp_path / "results/report.html").texts if "out of date" in text]
    assert "experiments/meadow/summary.nc" in notice
    figure = "results/figures/experiments/meadow/diversity.png"
    before, after = (imread(each / figure).shape[1] for each in (folder, tmp_path))
    assert after / before == pytest.approx(2, abs=0.1)
    assert "Nothing to be done" in run(tmp_path, None, "figures", "--dry-run")


@pytest.mark.parametrize(
    ("study", "target", "words"),
    [
        ("title: nothing yet", "figures", "run the study first"),
        ("rules: absent.smk", "all", "rules: there is no file absent.smk"),
        ("title: a\ntitle: b", "all", "line 2: duplicate key"),
        (
            "\ufeffexperiment:\r\n  forest: {}\r\n",
            "all",
            " experiment: unknown key; did you mean `experiments`",
        ),
    ],
)
def test_the_command_names_a_mistake(tmp_path, study, target, words):
    assert words in run(tmp_path, study, target, succeeds=False)


def test_the_lint_has_only_the_findings_that_the_manual_explains(tmp_path):
    _, output = warm.call(tmp_path, "snakemake", "--snakefile", SNAKEFILE, "--cores", "1", "--lint")
    found = {" ".join(line.split()[1:3]) for line in output.splitlines() if line.startswith("    * ")}
    explained = (ROOT / "docs/code.md").read_text("utf-8")
    assert found and all(f"| {start}" in explained for start in found), output
