"""For users' scripts: files with provenance."""

from driftlab.runtime.artefacts import derived, provenance, read, write, write_csv

__all__ = ["derived", "provenance", "read", "write", "write_csv"]
