"""Neutral biodiversity experiments."""

import importlib
from typing import Any

from driftlab.runtime.errors import InputError

__all__ = ["InputError", "open_results", "plot", "run_experiment", "simulate", "tree_sequences"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the Snakefile imports this package, and must not wait for numba and xarray.
    if name == "plot":
        return importlib.import_module("driftlab.plot")
    if name in __all__:
        return getattr(importlib.import_module("driftlab.api"), name)
    raise AttributeError(f"module 'driftlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
