"""The `benchmarks.engine` section of a study."""

from driftlab.study.benchmarks_base import Suite


class EngineSuite(Suite):
    """Timings of the engine."""
