"""For users' workflows: where the Snakefile and the files beside it are."""

from driftlab.runtime.locations import (
    CAPTIONS,
    DEFAULT_STUDY,
    FIRST_STUDY,
    PROFILES,
    REPORT_TEMPLATE,
    ROOT,
    SNAKEFILE,
)

__all__ = ["CAPTIONS", "DEFAULT_STUDY", "FIRST_STUDY", "PROFILES", "REPORT_TEMPLATE", "ROOT", "SNAKEFILE"]
