import matplotlib.pyplot as plt
import pytest

from driftlab.benchmarking import results
from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.search import suite as search
from driftlab.figures.benchmarks.suites import draw
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.search import SearchSuite

VARIANTS = ["nearest", "count", "within"]


def test_every_variant_is_timed_beside_its_rivals(tmp_path):
    bench = Bench("search", "cpu", Limits(seconds=1e-3, repeats=1))
    search.run(bench, SearchSuite(variants=VARIANTS, types="float32", sizes=[5, 200]))
    bench.write(tmp_path / "search.nc")
    rows = results.read(tmp_path / "search.nc")
    assert rows.groupby(["implementation", "status"]).size().to_dict() == {
        ("driftlab", "timed"): 6,
        ("cdist", "timed"): 6,
        ("kdtree", "timed"): 6,
        ("torch", "not run"): 6,
    }
    assert all(draw(rows.assign(machine="here"), name).axes[0].lines for name in SearchSuite.FIGURES)
    plt.close("all")


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_check_refuses_the_answers_to_other_queries(variant):
    workload = search.Workload.of(variant, "float64", 3, 10, 500)
    assert workload.check(workload.kdtree())
    assert not workload.check(workload._replace(queries=workload.queries[::-1]).kdtree())
