"""The `exports` of an experiment. Each has a module of its name in `driftlab.exports`."""

from typing import TYPE_CHECKING, Literal, NamedTuple


class Export(NamedTuple):
    reads: str  # the stem of a point's result file
    run_suffix: str = ""  # of the file for each run, if it is a folder of those


EXPORTS = {
    "individuals": Export("ancestry", "sqlite"),
    "locations": Export("community", "feather"),
    "events": Export("events", "csv"),
    "sites": Export("community", "csv"),
    "richness_map": Export("statistics"),
}

if TYPE_CHECKING:
    ExportName = str
else:
    ExportName = Literal[tuple(EXPORTS)]
