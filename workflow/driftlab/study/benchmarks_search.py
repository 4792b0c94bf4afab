"""The `benchmarks.search` section of a study."""

from driftlab.study.benchmarks_base import Suite


class SearchSuite(Suite):
    """Timings of the search."""
