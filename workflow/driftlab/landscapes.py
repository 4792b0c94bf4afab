"""For users' scripts: the landscape of a study's scenario."""

from driftlab.scenario.landscapes import resolve

__all__ = ["resolve"]
