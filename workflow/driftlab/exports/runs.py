"""The exports that have a file for each run."""

from driftlab.exports import events, individuals, locations, sites
from driftlab.runtime.files import PathLike

WRITERS = {
    "individuals": individuals.write,
    "locations": locations.write,
    "events": events.write,
    "sites": sites.write,
}


def write(name: str, source: PathLike, target: PathLike) -> None:
    WRITERS[name](source, target)
