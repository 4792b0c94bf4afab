"""Neutral biodiversity experiments."""

from typing import Any

from driftlab.runtime.errors import InputError

__all__ = ["InputError", "simulate"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the Snakefile imports this package, and must not wait for numba and xarray.
    if name == "simulate":
        from driftlab.api import simulate

        return simulate
    raise AttributeError(f"module 'driftlab' has no attribute {name!r}")
