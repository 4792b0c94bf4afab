"""For users' workflows: where the Snakefile is."""

from driftlab.runtime.locations import SNAKEFILE

__all__ = ["SNAKEFILE"]
