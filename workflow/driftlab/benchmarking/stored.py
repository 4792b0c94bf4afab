"""What the rules need to know about results that are already there. It is light enough for the Snakefile."""

import re
from collections.abc import Sequence
from pathlib import Path

from driftlab.files import checksum
from driftlab.study.benchmarks import SUITES

BUILT_IN = tuple(SUITES)


def is_free_name(suite: str) -> bool:
    return bool(re.fullmatch(r"\w[\w\-]*", suite)) and suite not in BUILT_IN


def elsewhere(folder: str, machine: str, suites: Sequence[str]) -> dict[str, str]:
    """Other machines' files of these suites, with checksums. As inputs, Snakemake would make them again here."""
    files = sorted(Path(folder).glob("*/*.nc"))
    return {
        str(file): checksum(file) for file in files if file.parent.name != machine and file.stem in suites
    }


def winners(store: str) -> list[str]:
    """Checksums of the study's tuned settings, so that new winners are timed anew."""
    return [checksum(file) for file in sorted(Path(store).glob("*/[!.]*.json"))]
