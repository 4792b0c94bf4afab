from driftlab.benchmarking import results
from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.plans import suite
from driftlab.study.benchmarks.plans import PlansSuite


def test_a_choice_is_timed_and_one_with_no_map_is_not(backend, tmp_path):
    bench = Bench("plans", backend)
    suite.run(bench, PlansSuite(cpu_cases=["island", "guadeloupe_25ha"]))
    bench.write(tmp_path / "plans.nc")
    rows = results.read(tmp_path / "plans.nc")
    assert set(rows[rows.status == "timed"].backend) == {"cpu", backend}
    assert "fcc123.tif" in rows[rows.name == "guadeloupe_25ha"].note.item()
