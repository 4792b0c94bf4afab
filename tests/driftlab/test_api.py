"""A notebook gets what a study file gets."""

import subprocess
import sys
import warnings

import matplotlib
import numpy as np
import pytest
import xarray as xr
from tests.workflow.running import run_here, write

import driftlab
from driftlab.community import communities
from driftlab.figures import style
from driftlab.plan import versions
from driftlab.tracing import event_log

OLD, NEW = np.full((6, 8), 4), np.tile([4, 0], (6, 4))
SIGMA = "scenario.dispersal.sigma"


def keys(new=NEW, old=OLD, **more):
    scenario = {"kind": "map", "habitat": new, "dispersal": {"kind": "normal", "sigma": 1}}
    asked = {
        "loss": {"baseline": old},
        "analyses": ["octaves"],
        "genealogy": True,
        "pause_before": 2,
        "shards": 2,
    }
    return {"scenario": scenario, "speciation": [0.05, 0.2], "replicates": 2, **asked, **more}


def nodes(tree):
    return {node.relative_to(tree): node.to_dataset() for node in tree.subtree if node.has_data}


@pytest.fixture(scope="module", params=[{}, {"sweep": {SIGMA: [1, 2]}}], ids=["plain", "swept"])
def both(request, tmp_path_factory):
    """The tree of a study's results, and that of the same keys with arrays."""
    folder = tmp_path_factory.mktemp("study")
    np.save(folder / "old.npy", OLD), np.save(folder / "new.npy", NEW)
    study = {"experiments": {"wood": keys("new.npy", "old.npy", **request.param)}}
    run_here(folder, study, "experiments", "analyses", "genealogy", "experiments/wood/loss.nc")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(empty := tmp_path_factory.mktemp("empty"))
        tree = driftlab.run_experiment(**keys(**request.param), backend="cpu")
    assert not list(empty.iterdir())
    return driftlab.open_results(folder / "results")["experiments/wood"], tree


def test_the_trees_have_the_same_nodes_and_values(both):
    stored, computed = map(nodes, both)
    assert stored.keys() == computed.keys() >= {"summary", "loss", "analyses/octaves"}
    for name in stored:
        xr.testing.assert_equal(stored[name], computed[name])


@pytest.mark.parametrize(
    "name", ["diversity", "landscape", "loss_habitat", "octaves", "lineages_through_time"]
)
def test_both_give_the_same_figure_and_leave_the_notebooks_look_alone(both, name):
    def drawn(tree):
        figure = getattr(driftlab.plot, name)(tree, dpi=30)
        return [each.get_xydata() for axes in figure.axes for each in axes.lines] + [
            each.get_array().data for axes in figure.axes for each in axes.images
        ]

    look = dict(matplotlib.rcParams)
    stored, computed = map(drawn, both)
    np.testing.assert_equal(stored, computed)
    assert stored and dict(matplotlib.rcParams) == look


def test_a_missing_figure_or_result_is_named(both):
    with pytest.raises(driftlab.InputError, match="needs `analyses/similarity`"):
        driftlab.plot.similarity(both[1])
    with pytest.raises(AttributeError, match="did you mean `octaves`"):
        driftlab.plot.octave(both[1])


def test_communities_events_and_genealogies_are_read_from_nodes():
    tree = driftlab.run_experiment(**keys(events="speciations", loss=None))
    richness = tree["summary"].richness.values.ravel().tolist()
    assert [len(run.abundances()) for *_, run in communities(tree["community"])] == richness
    assert [each.first().num_roots for each in driftlab.tree_sequences(tree)] == richness
    assert [len(run.without_moves()["kind"]) for run in event_log.runs(tree["events"], ["kind"])] == richness


def test_a_folder_takes_exports_and_is_run_again_only_for_a_change(tmp_path, monkeypatch):
    plain = {"scenario": keys()["scenario"], "speciation": 0.1, "exports": "sites"}
    with pytest.warns(UserWarning, match="`exports` has no effect.*`results`"):
        expected = driftlab.run_experiment(**plain)["summary"].to_dataset()
    xr.testing.assert_equal(
        driftlab.run_experiment(**plain, results=tmp_path)["summary"].to_dataset(), expected
    )
    (table,) = tmp_path.rglob("exports/sites/*.csv")
    written = table.stat().st_mtime_ns
    # A new version of the scenario's step gives the same scenario, so what follows it stands.
    monkeypatch.setitem(versions.VERSIONS, "generate_scenario", 99)
    driftlab.run_experiment(**plain, results=tmp_path)
    assert table.stat().st_mtime_ns == written
    plain["scenario"] = plain["scenario"] | {"habitat": OLD}
    assert driftlab.run_experiment(**plain, results=tmp_path)["summary"].individuals == OLD.sum()


def test_opening_warns_of_results_that_others_have_overtaken(tmp_path):
    pond = {
        "scenario": {"kind": "non_spatial", "individuals": 50},
        "speciation": 0.1,
        "analyses": ["octaves"],
    }
    run_here(tmp_path, {"experiments": {"pond": pond}}, "experiments", "analyses")
    run_here(tmp_path, {"experiments": {"pond": pond | {"seed": 1}}}, "experiments")
    with pytest.warns(UserWarning, match="out of date.*octaves.nc") as caught:
        driftlab.open_results(tmp_path / "results")
    assert "summary" not in str(caught[0].message)
    with pytest.raises(driftlab.InputError, match="holds no results"):
        driftlab.open_results(tmp_path / "elsewhere")


def test_simulate_names_each_key_that_it_cannot_honour():
    with warnings.catch_warnings(record=True, action="always") as caught:
        driftlab.simulate(**keys(exports="sites", events="all"))
    named = {str(each.message).split("`")[1] for each in caught}
    assert named == {"loss", "analyses", "genealogy", "exports", "events"}


def test_a_key_with_nothing_to_act_on_is_named(caplog):
    driftlab.simulate(
        scenario={"kind": "non_spatial", "individuals": 9}, speciation=0.1, shard_by="landscape"
    )
    assert "`shard_by` has no effect without `shards`" in caplog.text


def test_check_states_the_size_of_each_experiment_and_every_mistake_and_writes_nothing(tmp_path):
    np.save(tmp_path / "new.npy", NEW), np.save(tmp_path / "old.npy", OLD)
    write(
        tmp_path, {"experiments": {"wood": keys("new.npy", "old.npy"), "gone": keys("new.npy", "gone.npy")}}
    )
    done = subprocess.run(
        [sys.executable, "-m", "driftlab", "check", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 1 and "gone.npy (habitat) does not exist" in done.stderr
    # The experiment, the two cases of its loss, and the run that traces its genealogy.
    assert "wood: an area of 24 cells with 96 sampled individuals; 4 simulations" in done.stdout
    assert not (tmp_path / "results").exists()


def test_a_figure_is_saved_beside_the_table_of_its_rule(tmp_path):
    (tmp_path / "table.csv").write_text("a\n1\n")
    style.save(matplotlib.pyplot.figure(), [tmp_path / "table.csv", tmp_path / "figure.png"])
    assert (tmp_path / "table.csv").read_text() == "a\n1\n" and (tmp_path / "figure.png").stat().st_size
