"""For users' scripts: the runs of a community file."""

from driftlab.simulation.community import Community, communities, located, to_dataset

__all__ = ["Community", "communities", "located", "to_dataset"]
