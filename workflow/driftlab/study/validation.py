"""The `validation` section of a study."""

from driftlab.study.base import Section


class Validation(Section):
    pass


class Published(Section):
    pass
