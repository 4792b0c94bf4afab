import os
import sys
from dataclasses import replace
from typing import get_args

import matplotlib.pyplot as plt
import numba
import numpy as np
import pandas as pd
import pytest

import driftlab
from driftkernels import threads, tuning
from driftlab.benchmarking import results
from driftlab.benchmarking.engine import runs as engine_runs
from driftlab.benchmarking.engine import suite as engine
from driftlab.benchmarking.engine.cases import CASES, Case, Richness, infinite
from driftlab.benchmarking.engine.memory import peak_memory
from driftlab.benchmarking.harness import Bench, WrongResult
from driftlab.benchmarking.tuner import Tuner
from driftlab.figures.benchmarks.suites import draw
from driftlab.runtime.errors import InputError
from driftlab.simulation import running
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.engine import CaseName, EngineSuite
from driftlab.study.mistakes import validated

NOTHING = {"gpu_cases": [], "cpu_cases": [], "scaling": None}
SQUARE = infinite(32, 0.005).scenario | {"dispersal": {"kind": "normal", "sigma": 2}}
PEER = Case(SQUARE, 0.005, known=Richness(69.92, 6.64, 500))  # from pycoalescence
# It reports a richness that the test chooses, and a time that shows its arguments.
REFERENCE = """
import numpy as np

def simulate(backend, side, sigma, speciation, replicates):
    return np.full(replicates, {richness}), side * sigma * speciation
"""


def timed(backend="cpu", **settings):
    bench = Bench("engine", backend, Limits(repeats=2, seconds=0.01))
    engine.run(bench, EngineSuite(**(NOTHING | settings)))
    return results.table(bench.rows.values())


def richness_of(case, seed=0):
    return driftlab.simulate(**case.experiment(seed), backend="cpu").richness.item()


@pytest.fixture
def reference(tmp_path):
    def write(richness):
        (tmp_path / "coalescence_baseline.py").write_text(REFERENCE.format(richness=richness))
        return {"cpu_cases": "infinite_small", "rivals": "reference", "reference_engines": tmp_path}

    yield write
    sys.modules.pop("coalescence_baseline", None)


def test_the_study_names_every_case():
    assert set(get_args(CaseName)) == set(CASES)


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"gpu_cases": ["madingly"]}, "gpu_cases.0: 'madingly' should be"),
        ({"scaling": {"by_speciation": [0]}}, "scaling.by_speciation.0: 0 should be"),
        ({"rival": []}, "did you mean `rivals`"),
    ],
)
def test_mistakes_are_named(settings, words):
    with pytest.raises(InputError, match=words):
        validated(EngineSuite, settings)


def test_a_value_given_twice_is_timed_once():
    settings = EngineSuite(cpu_cases=["andes", "andes"], scaling={"by_speciation": ["1e-2", 0.01]})
    assert (settings.cpu_cases, settings.scaling.by_speciation) == (["andes"], [0.01])
    assert EngineSuite(**settings.model_dump()) == settings


def test_every_kind_of_row_is_timed_and_drawn(backend):
    name = "infinite_small"
    cases = dict.fromkeys(["gpu_cases", "cpu_cases", "auto_cases", "community_cases"], name)
    rows = timed(backend, **cases, scaling={"side": 30, "by_side": [10, 30], "by_threads": [1, 10**4]})
    on_gpu = "timed" if backend == "cuda" else "not run"
    assert set(rows.status[rows.kernel.isin(["simulation", "choice_of_backend"])]) == {on_gpu}
    assert rows.status[rows.kernel == "by_threads"].tolist() == ["timed", "not run"]

    richness = richness_of(CASES[name])
    ours = rows[(rows["name"] == name) & (rows.unit == "needed events")]
    assert {"whole_call", "simulation_with_community"} <= set(ours.kernel)
    assert set(ours.note) == {f"richness {richness}.0"}
    assert np.allclose(ours.items_per_second, richness / 1e-3 / ours.seconds)
    call = rows[rows.kernel == "whole_call"].iloc[0]
    generator = rows[(rows.kernel == "generator") & (rows.backend == "cpu")].iloc[0]
    assert call.threads == 1
    assert call.ceiling_share == pytest.approx(3 * call.items_per_second / generator.items_per_second)
    assert set(rows.note[rows.kernel.str.startswith("by_shards")]) == {
        f"richness {richness_of(infinite(30, 1e-2))}.0"
    }

    figures = {name: draw(rows, name) for name in EngineSuite.FIGURES}
    bars = sorted(bar.get_width() for axes in figures["engine_rivals"].axes for bar in axes.patches)
    assert bars == sorted(rows.seconds[(rows["name"] == name) & (rows.status == "timed")])
    line = figures["engine_scaling"].axes[0].lines[0]
    assert line.get_xdata().tolist() == [100, 900]
    assert line.get_ydata().tolist() == rows.seconds[rows.kernel == "by_sample"].tolist()
    plt.close("all")


def test_a_sample_is_the_mean_over_seeds():
    bench = Bench("engine", "cpu", Limits(repeats=2))
    rows = engine_runs.Rows(bench, EngineSuite(seeds=3, repeat_seconds=100))
    case = CASES["madingley_rare"]

    def once(seed):
        return engine_runs.Outcome([1.0, 2.0, 6.0][seed], np.array([14_500 + 10 * seed]))

    rows.time("simulation", {}, case, once, "cpu")
    (row,) = bench.rows.values()
    assert row["samples"] == [3.0, 3.0]
    assert row["processed"] == pytest.approx(14_510e6)
    assert row["note"] == "richness 14510.0; mean of 3 seeds, from 1 to 6 s"


def test_a_richness_far_from_the_known_one_is_refused(monkeypatch):
    monkeypatch.setitem(CASES, "infinite", replace(PEER, speciation=0.05))
    with pytest.raises(WrongResult, match="too far from 69.9"):
        timed(cpu_cases="infinite")


def test_lost_individuals_are_refused():
    with pytest.raises(WrongResult, match="do not add up"):
        engine_runs.whole_call(infinite(10, 0.1), 101, "cpu")(0)


@pytest.mark.extra("cuda")
def test_a_reference_engine_is_timed_by_its_own_clock(reference):
    rows = timed(**reference(richness_of(CASES["infinite_small"], seed=1))).set_index("implementation")
    assert rows.seconds["reference"] == pytest.approx(200 * 4 * 1e-3)
    assert rows.relative_time["reference"] > 0


@pytest.mark.extra("cuda")
def test_a_rival_that_disagrees_is_refused(reference):
    with pytest.raises(WrongResult, match=r"reference gave a richness of 1,000.0 .* \(driftlab\)"):
        timed(**reference(1000))


def test_the_sequential_engine_agrees(monkeypatch):
    monkeypatch.setitem(CASES, "infinite", PEER)
    rows = timed(cpu_cases="infinite", rivals="sequential")
    assert rows.status[rows.implementation == "sequential"].tolist() == ["timed"]


@pytest.mark.skipif(
    "DRIFTLAB_PYCOALESCENCE" not in os.environ, reason="DRIFTLAB_PYCOALESCENCE names no Python"
)
@pytest.mark.parametrize("name", ["infinite_small", "andes_tiled", "andes_coarse", "andes_reproduction"])
def test_pycoalescence_agrees(name, data):
    python = os.environ["DRIFTLAB_PYCOALESCENCE"]
    rows = timed(cpu_cases=name, rivals="pycoalescence", pycoalescence=python, maps=data)
    assert rows.status[rows.implementation == "pycoalescence"].tolist() == ["timed"]


@pytest.mark.parametrize(
    "rival, settings, words",
    [
        ("pycoalescence", {}, "benchmarks.engine.pycoalescence"),
        ("pycoalescence", {"pycoalescence": "absent/python"}, "absent/python: No such file"),
        ("pycoalescence", {"pycoalescence": sys.executable}, "No module named 'pycoalescence'"),
        ("reference", {}, "benchmarks.engine.reference_engines"),
        pytest.param(
            "reference",
            {"reference_engines": "absent"},
            "No module named 'coalescence_baseline'",
            marks=pytest.mark.extra("cuda"),
        ),
    ],
)
def test_an_absent_rival_is_not_run(rival, settings, words):
    row = timed(cpu_cases="infinite_small", rivals=rival, **settings).iloc[-1]
    assert (row.implementation, row.status) == (rival, "not run")
    assert words in row.note


def test_a_case_without_its_map_is_not_run_but_keeps_its_published_times(tmp_path):
    for maps, words in (None, "benchmarks.engine.maps"), (tmp_path, "does not exist"):
        rows = timed(cpu_cases="madingley_rare", maps=maps)
        assert rows.status.tolist() == ["not run", "published"]
        assert words in rows.note[0] and "necsim-rust" in rows.note[1]
    for figure in (draw(rows, name) for name in EngineSuite.FIGURES):
        assert [text.get_text() for text in figure.texts] == ["Nothing was measured"]
    plt.close("all")


def test_another_map_of_the_same_name_is_not_run(tmp_path):
    (tmp_path / "madingley").mkdir()
    np.save(tmp_path / "madingley/habitat.npy", np.full((1, 2), 4000))
    np.savez(tmp_path / "madingley/dispersal.npz", np.ones((2, 2)))
    assert "gives 2 individuals, not 1,053,043" in timed(cpu_cases="madingley_rare", maps=tmp_path).note[0]


@pytest.mark.parametrize("name", ["full_normal", "full_clark", "full_noise", "full_map", "non_spatial"])
def test_a_miniature_needs_the_kernels_of_its_case(name):
    full, small = (engine_runs.prepared(case) for case in (CASES[name], CASES[name].miniature()))
    assert small.sample.size * small.runs < 30_000
    kinds = {
        numba.typeof((setup.timeline.epochs[0].scenario.tables, setup.sample)) for setup in (full, small)
    }
    assert len(kinds) == 1


def test_published_figures_are_those_of_the_source(data):
    table = pd.read_csv(data / "reference/madingley_published.csv", index_col=["fraction", "speciation"])
    columns = {"cuda": "cuda_p1000_s", "skipping": "event_skipping_one_core_s"}
    for case in (case for name, case in CASES.items() if name.startswith("madingley")):
        row = table.loc[case.fraction, case.speciation]
        assert case.known == (row.richness_mean, row.richness_sd, row.runs)
        assert all(case.published[key] == row[columns[key]] for key in columns.keys() & case.published)


def test_peak_memory_is_the_fresh_process_s_own():
    engine_runs.warm_up((case := infinite(1000, 1.0), "cpu"))
    ballast = np.ones(2**30, np.uint8)
    # Each of the million individuals is a species, and a process holds over 100 MB when idle.
    assert 1.3e8 < peak_memory(case.experiment(), "cpu")["peak_bytes"] < ballast.nbytes


@pytest.mark.parametrize("name", engine.CHOICES)
def test_each_tuned_setting_reaches_the_engine(name):
    setup = engine_runs.prepared(infinite(4, 0.5))
    for value in engine.CHOICES[name]:
        with tuning.trying("engine", {name: value}):
            assert getattr(running.runner(setup, "cpu", False).settings, name) == value


def test_only_a_gpu_is_tuned(backend, monkeypatch):
    monkeypatch.setattr(engine, "TRIALS", {"small": infinite(100, 0.01)})
    tuner = Tuner("engine", backend)
    with threads.limit(1):
        engine.tune(tuner, EngineSuite())
    chosen = {key: set(winner) for key, winner in tuner.winners.items()}
    assert chosen == ({"advance": set(engine.CHOICES)} if backend == "cuda" else {})
