"""The `exports` of an experiment. Each has a module of its name in `driftlab.exports`, with `write`."""

from typing import TYPE_CHECKING, Literal, NamedTuple


class Export(NamedTuple):
    reads: str  # the stem of a point's result file
    suffix: str = ""  # of its one file; without one, it is a folder with a file for each run


EXPORTS = {
    "individuals": Export("ancestry"),
    "locations": Export("community"),
    "events": Export("events"),
    "sites": Export("community"),
    "richness_map": Export("statistics", ".tif"),
}

if TYPE_CHECKING:
    ExportName = str
else:
    ExportName = Literal[tuple(EXPORTS)]
