"""Snakemake does not watch imported modules, so rules put a digest of theirs in `params`."""

from driftkernels import sources


def code(*modules: str) -> str:
    """A digest of these modules and of all that they import from driftlab and driftkernels."""
    if missing := [module for module in modules if not sources.source_file(module)]:
        raise ModuleNotFoundError(f"there is no module {missing[0]}")
    return sources.digest(modules, _watched)


def _watched(module: str) -> bool:
    # A rule gets its settings through `params`, so a new key in the study model is no reason to rerun it.
    return module.startswith(("driftlab.", "driftkernels")) and not module.startswith("driftlab.study")
