"""The engine suite."""

from driftlab.benchmarking.harness import Bench
from driftlab.study.benchmarks_engine import EngineSuite


def run(bench: Bench, settings: EngineSuite) -> None:
    """Time the engine and its rivals."""
