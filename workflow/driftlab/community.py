"""For users' scripts: the runs of a community file."""

from driftlab.simulation.community import Community, communities

__all__ = ["Community", "communities"]
