"""For users' scripts: files with provenance."""

from driftlab.runtime.artefacts import (
    FORMAT_VERSION,
    derived,
    open_lazily,
    provenance,
    read,
    settings_of,
    write,
    write_csv,
)

__all__ = [
    "FORMAT_VERSION",
    "derived",
    "open_lazily",
    "provenance",
    "read",
    "settings_of",
    "write",
    "write_csv",
]
