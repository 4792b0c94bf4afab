"""Refusing a forecast that could be simulated, but not counted."""

from collections.abc import Sequence
from typing import Any

from driftlab.plan.work import Work
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.runtime.memory import require_memory


def work_stated(scenario: PathLike) -> Work:
    """The estimates of a scenario, in a file or in memory."""
    if setup := artefacts.kept(scenario):
        return Work.stated(artefacts.attributes_of(scenario), setup.replicates, setup.speciation)
    with artefacts.open_lazily(scenario) as dataset:
        return Work.stated(dataset.attrs, dataset.sizes["replicate"], dataset["speciation"].values.tolist())


def zones_in(zoning: PathLike | None) -> int:
    if not zoning:
        return 1
    with artefacts.open_lazily(zoning) as dataset:
        return dataset.sizes["zone"]


def check(scenario: PathLike, zones: PathLike | None, size: Sequence[Any], name: str) -> None:
    """`size` has the numbers of futures and times, and whether their communities are kept."""
    futures, times, by_cell = size
    needed = work_stated(scenario).counting(futures, times, zones_in(zones), by_cell).bytes
    remedy = "set `forecast.community: false`" if by_cell else "use fewer futures, times, zones or replicates"
    require_memory(needed, f"experiment {name}: counting the forecast", f"{remedy}, or larger cells")
