"""What the rules need to know about results that are already there. It is light enough for the Snakefile."""

import re
from collections.abc import Sequence
from pathlib import Path

from driftlab.runtime.files import checksum
from driftlab.study.benchmarks.section import SUITES

BUILT_IN = tuple(SUITES)


def is_free_name(suite: str) -> bool:
    return bool(re.fullmatch(r"\w[\w\-]*", suite)) and suite not in BUILT_IN


def elsewhere(folder: str, machine: str, suites: Sequence[str]) -> dict[str, str]:
    """Other machines' files of these suites, with checksums. As inputs, they would be made again here."""
    files = sorted(Path(folder).glob("*/*.nc"))
    return {
        str(file): checksum(file) for file in files if file.parent.name != machine and file.stem in suites
    }
