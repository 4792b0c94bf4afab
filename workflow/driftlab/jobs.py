"""For users' scripts: what a Snakemake script runs inside."""

from driftlab.runtime.jobs import job, log

__all__ = ["job", "log"]
