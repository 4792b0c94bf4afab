"""The `benchmarks` section of a study."""

from driftlab.study.base import Section


class Benchmarks(Section):
    pass
