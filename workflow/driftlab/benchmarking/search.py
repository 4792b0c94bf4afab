"""The search suite."""

from driftlab.benchmarking.harness import Bench
from driftlab.study.benchmarks_search import SearchSuite


def run(bench: Bench, settings: SearchSuite) -> None:
    """Time the search and its rivals."""
