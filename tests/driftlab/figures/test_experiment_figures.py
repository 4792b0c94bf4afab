import numpy as np
import pytest
from tests.workflow.running import due, run_here

import driftlab
from driftlab.figures import style
from driftlab.report import pictures

NOISE = {"kind": "noise", "width": 12, "height": 10}
WOOD = {"kind": "map", "habitat": NOISE | {"coverage": 1}, "dispersal": {"kind": "normal", "sigma": 1}}
RUNS = {"speciation": 0.05, "replicates": 3, "backend": "cpu"}


def test_futures_have_their_names_letters_and_one_colour_scale():
    futures = {"half $left$": {"density": 2}, "a tenth": {"habitat": NOISE | {"coverage": 0.1, "scale": 0.3}}}
    tree = driftlab.run_experiment(
        scenario=WOOD | {"density": 4}, forecast={"after": 0, "futures": futures}, **RUNS
    )
    figure = driftlab.plot.forecast_map(tree, dpi=30)
    today, *panels = figure.axes[:3]
    assert [axes.texts[0].get_text().strip() for axes in (today, *panels)] == ["a", "b", "c"]
    assert [axes.get_title("left").split("\n")[0].strip() for axes in panels] == [r"half \$left\$", "a tenth"]
    assert len({axes.images[0].get_clim() for axes in panels}) == 1
    assert "95% confidence intervals of the mean of 3 replicates" in " ".join(figure.get_supxlabel().split())
    habitats = driftlab.plot.forecast_habitat(tree, dpi=30).axes
    assert [axes.images[0].get_array().sum() for axes in habitats[:2]] == [480, 240]


def test_no_line_leads_to_the_equilibrium():
    loss = {"baseline": NOISE | {"coverage": 1}, "after": [0, 4, "equilibrium"], "generation_years": 10}
    tree = driftlab.run_experiment(scenario=WOOD | {"habitat": NOISE | {"coverage": 0.5}}, loss=loss, **RUNS)
    axes = driftlab.plot.loss(tree, dpi=30).axes[1]
    assert [each.get_text() for each in axes.get_xticklabels()] == ["0", "40", "long\nrun"]
    means = tree["loss"]["net_change"].mean("replicate").values.ravel()
    np.testing.assert_allclose(axes.lines[0].get_ydata(), means[:2])
    assert list(axes.lines[1].get_ydata()) == pytest.approx([means[2]])


def test_the_report_puts_a_single_patch_in_words(tmp_path):
    tree = driftlab.run_experiment(scenario=WOOD, analyses=["patches", "octaves"], **RUNS)
    for name in "patches", "octaves":
        style.save(getattr(driftlab.plot, name)(tree, dpi=30), tmp_path / f"figures/wood/{name}.png")
    shown = pictures.figures(str(tmp_path), ["wood/patches", "wood/octaves"], "wood")
    species = f"{tree['summary']['richness'].mean().item():.1f}"
    assert shown["patches"] == f"A patch has on average {species} of the {species} species (β = 1)."
    assert f"of {species} species have under 8 individuals" in shown["octaves"].finding


def test_a_figure_of_a_single_point_is_drawn_only_by_name(tmp_path):
    pond = {"scenario": {"kind": "non_spatial", "individuals": 50}, "speciation": 0.1}
    study = {"backend": "cpu", "figures": {"dpi": 30}, "experiments": {"pond": pond}}
    assert "plot_figure/experiments/pond/diversity" not in due(tmp_path, study)
    assert "plot_figure/experiments/pond/diversity" in run_here(
        tmp_path, study, "figures/experiments/pond/diversity.png"
    )
    pond["speciation"] = [0.1, 0.2]
    assert "plot_figure/experiments/pond/diversity" in due(tmp_path, study)
