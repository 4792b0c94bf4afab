"""The steps that plot."""

from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from driftlab.plan.step import Reads, Scratch, Step, Writes
from driftlab.study.model import Figures


def figure(name: str, folder: str, sources: Iterable[str], settings: Figures, **options: Any) -> Step:
    """The step for figures/NAME, from these results within a folder."""
    arguments = {
        "name": PurePosixPath(name).name,
        "folder": Scratch(folder),
        "sources": [Reads(f"{folder}/{source}.nc") for source in sources],
        "paths": [Writes(f"figures/{name}.{suffix}") for suffix in ("png", "pdf")],
        "settings": settings.model_dump(),
        **options,
    }
    brief = settings.model_dump(exclude_defaults=True) | options
    return Step("plot_figure", {"figure": name}, arguments, brief)
