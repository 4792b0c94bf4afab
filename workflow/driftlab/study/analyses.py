"""The `analyses` section of a study."""

from driftlab.study.base import Section


class Analyses(Section):
    pass


class Observed(Section):
    pass
