"""What a command adds to its simulations, and what a forecast costs, in CPU time over all processes."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from driftkernels import threads
from driftlab.benchmarking.harness import Bench, WrongResult
from driftlab.plan import in_memory
from driftlab.study.benchmarks.workflow import WorkflowSuite
from driftlab.validation import fits

IMPORT = ["-c", "import xarray, netCDF4, numba, seaborn"]
AFTER = [0, 2, 20, 200]
COVERAGES = 0.35, 0.3, 0.25, 0.15  # of the forecast's map: at the start, and in each future
PLOT = {
    "kind": "infinite",
    "cell_size": 20,
    "deme": 17,
    "area": {"kind": "rectangle", "width": 50, "height": 25},
    "dispersal": {"kind": "normal", "sigma": 40, "units": "m"},
}
PRIORS = {"speciation": [1e-11, 1e-3], fits.SIGMA: [5, 200]}

Call = Callable[[], Any]


def run(bench: Bench, settings: WorkflowSuite) -> None:
    for name in settings.cases:
        with tempfile.TemporaryDirectory() as folder:
            ours, yardstick, other = CASES[name](Path(folder))
            ours()  # compiles
            samples = [(_cpu_seconds(ours), _cpu_seconds(other)) for _ in range(settings.repeats)]
        for implementation, times in zip(("driftlab", yardstick), zip(*samples, strict=True), strict=True):
            bench.add(name, {}, list(times), implementation=implementation, backend="cpu", clock="cpu")


def _cpu_seconds(call: Call) -> float:
    before = sum(os.times()[:4])
    call()
    return sum(os.times()[:4]) - before


def _python(folder: Path, *arguments: str) -> None:
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, errors="replace")
    if done.returncode:
        raise WrongResult(f"`python {' '.join(arguments)}` failed: {done.stderr[-500:]}")


def _command(folder: Path, experiments: dict[str, Any], target: str, result: str) -> Call:
    (folder / "study.yaml").write_text(yaml.safe_dump({"backend": "cpu", "experiments": experiments}))

    def call() -> None:
        shutil.rmtree(folder / "results", ignore_errors=True)
        _python(folder, "-m", "driftlab", "run", "study.yaml", target)
        if not (folder / "results" / result).exists():
            raise WrongResult(f"the target `{target}` wrote no {result}")

    return call


def _small_study(folder: Path) -> tuple[Call, str, Call]:
    random = np.random.default_rng(0)
    np.save(folder / "old.npy", old := random.integers(0, 7, (14, 18)))
    np.save(folder / "new.npy", random.binomial(old, 0.6))

    def on_map(**dispersal: Any) -> dict[str, Any]:
        return {"scenario": {"kind": "map", "habitat": "new.npy", "dispersal": dispersal}, "replicates": 2}

    plane = {
        "kind": "infinite",
        "area": {"kind": "circle", "radius": 6},
        "deme": 3,
        "dispersal": {"kind": "normal", "sigma": 2},
    }
    experiments = {
        "paused": on_map(kind="normal", sigma=1.5)
        | {"speciation": [1e-2, 1e-3], "pause_before": 20, "analyses": ["octaves", "species_area"]},
        "cleared": on_map(kind="clark2dt", shape=2, tail=2)
        | {"speciation": 1e-2, "loss": {"baseline": "old.npy", "after": [0, 10]}},
        "traced": {"scenario": plane, "speciation": 1e-3, "shards": 2, "genealogy": True},
    }
    return _command(folder, experiments, "all", "report.html"), "one import", lambda: _python(folder, *IMPORT)


def _one_experiment(folder: Path) -> tuple[Call, str, Call]:
    area = {"kind": "rectangle", "width": 1000, "height": 1000}
    plane = {"kind": "infinite", "area": area, "dispersal": {"kind": "normal", "sigma": 4}}
    experiment: dict[str, Any] = {"scenario": plane, "speciation": 1e-3}
    (folder / "empty.smk").write_text("rule nothing:\n    input: []\n")
    in_memory.simulate_communities(**experiment, backend="cpu")

    def allowance() -> None:
        for arguments in IMPORT, IMPORT, ["-m", "snakemake", "--snakefile", "empty.smk", "--cores", "1"]:
            _python(folder, *arguments)
        in_memory.simulate_communities(**experiment, backend="cpu")

    ours = _command(folder, {"plane": experiment}, "experiments", "experiments/plane/summary.nc")
    return ours, "two imports, Snakemake and the simulation", allowance


def _forecast(folder: Path) -> tuple[Call, str, Call]:
    start, *futures = (
        {"kind": "noise", "width": 128, "height": 128, "scale": 0.1, "coverage": each} for each in COVERAGES
    )

    def result(stem: str, habitat: Any, **keys: Any) -> Any:
        scenario = {
            "kind": "map",
            "habitat": habitat,
            "density": 40,
            "dispersal": {"kind": "normal", "sigma": 1.3},
        }
        return in_memory.result(stem, scenario=scenario, speciation=1e-6, replicates=2, backend="cpu", **keys)

    def forecast() -> None:
        named = {f"future {at}": {"habitat": each} for at, each in enumerate(futures)}
        if (
            result("forecast", start, forecast={"after": AFTER, "futures": named})["extinctions"].diff(
                "after"
            )
            < 0
        ).any():
            raise WrongResult("an extinct species came back")

    def losses() -> None:
        for future in futures:
            result("loss", future, loss={"baseline": start, "after": AFTER}, community=False)

    return forecast, "three loss experiments", losses


def _fit(folder: Path) -> tuple[Call, str, Call]:
    """The plot is simulated, with the size and density of that on Barro Colorado Island."""
    plot: dict[str, Any] = {"scenario": PLOT, "speciation": 1e-6, "backend": "cpu"}
    ((*_, census),) = in_memory.simulate_communities(**plot, engine="multiscale")
    tables = fits.hectares(*census, cell=20)

    def fit() -> None:
        with threads.limit(1):  # the time of workers that live on would not be counted
            found = fits.fitted(tables, "sites", **plot, engine="multiscale", fit={"parameters": PRIORS})
        if not 30 < found["median"].sel(key=fits.SIGMA) < 55:
            raise WrongResult("the fit missed the plot's σ of 40 m")

    return fit, "100 exact runs", lambda: in_memory.simulate(**plot, replicates=100)


CASES = {"small_study": _small_study, "one_experiment": _one_experiment, "forecast": _forecast, "fit": _fit}
