"""The `accuracy` section of a study."""

from driftlab.study.base import Section


class Accuracy(Section):
    pass
