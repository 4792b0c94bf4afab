import matplotlib.pyplot as plt

from driftlab.benchmarking import results
from driftlab.benchmarking.forecasts import suite
from driftlab.benchmarking.forecasts.cases import CASES
from driftlab.benchmarking.harness import Bench
from driftlab.figures.benchmarks.suites import draw
from driftlab.study.benchmarks.forecasts import ForecastsSuite


def test_a_forecast_and_its_steps_are_timed_and_one_with_no_map_is_not(backend, tmp_path):
    bench = Bench("forecasts", backend)
    suite.run(bench, ForecastsSuite(cpu_cases=["island", "guadeloupe_260m"]))
    bench.write(tmp_path / "forecasts.nc")
    rows = results.read(tmp_path / "forecasts.nc")
    timed = rows[rows.status == "timed"]
    assert set(zip(timed.kernel, timed.backend, strict=True)) == {
        (kernel, each) for kernel in ("forecast", "steps") for each in {"cpu", backend}
    }
    assert "fcc123.tif" in rows[rows.name == "guadeloupe_260m"].note.item()
    assert all(axes.collections for axes in draw(rows.assign(machine="here"), "forecast_times").axes)
    plt.close("all")


def test_the_check_refuses_another_seeds_results_as_the_other_back_ends():
    keys = CASES["island"].experiment(None)
    one, other = (suite._forecast(keys | {"seed": seed}, "cpu") for seed in (0, 1))
    assert suite.is_right(one, one) and not suite.is_right(one, {"forecast": other["forecast"]})
