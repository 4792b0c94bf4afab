"""What each figure shows."""

from typing import Any

from driftlab.runtime import locations
from driftlab.study.analyses import Analyses


def caption(name: str) -> str:
    """From the figure's file in workflow/report, or for an analysis that has none, from its key."""
    file = locations.CAPTIONS / f"{name}.rst"
    return file.read_text("utf-8").strip() if file.exists() else Analyses.model_fields[name].description or ""


def of_job(wildcards: Any) -> str:
    """The caption of a job of the rule `plot_figure`, for Snakemake's own report."""
    return caption(wildcards.figure.rpartition("/")[2])
