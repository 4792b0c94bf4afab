"""A posterior's draws, with what its fit knows of them: their units, and whether the model fitted."""

import json
import math
from collections.abc import Mapping
from typing import Any, Self

CANNOT_MAKE = "The model cannot make such data"  # how a fit's warning of its misfit starts


class Draws(dict[str, list[float]]):
    """The draws of each key. Plain lists come from no fit, and are in the units of the study."""

    units: Mapping[str, str] = {}  # of the distances among the keys
    facts: Mapping[str, Any] = {}  # as `facts_of` gives them

    @classmethod
    def of(cls, source: Any) -> Self:
        """From fit.nc or its group `posterior`, as a dataset or a node, or from a mapping of arrays."""
        if "posterior" in getattr(source, "children", ()) and "draws" not in source:
            source = source["posterior"]
        if getattr(source, "attrs", {}).get("kind") == "fit":
            keys = source["key"].values.tolist()
            found = cls({key: source["draws"].values[:, at].tolist() for at, key in enumerate(keys)})
            found.units, found.facts = dict(zip(keys, source["units"].values, strict=True)), facts_of(source)
            return found
        arrays = getattr(source, "data_vars", source)
        found = cls(
            {key: each.values.ravel() if hasattr(each, "dims") else each for key, each in arrays.items()}
        )
        found.units = {key: getattr(each, "attrs", {}).get("units", "") for key, each in arrays.items()}
        found.facts = dict(getattr(source, "attrs", {}))
        return found


def facts_of(fit: Any) -> dict[str, Any]:
    """A fit's `cell_size` in metres or NaN, the individuals of the area that its plots have `spanned`, and
    any misfit, in words and in standard deviations."""
    sizes = {"cells": float, "cells2": math.sqrt}
    pairs = zip(fit["units"].values, fit["metres"].values, strict=True)
    implied = next((sizes[units](metres) for units, metres in pairs if units in sizes), math.nan)
    facts = {"cell_size": fit.attrs.get("cell_size", implied)}  # the first release stored no attribute
    facts["spanned"] = fit.attrs.get("spanned", float(fit["individuals"]))  # nor this one
    for warning in json.loads(fit.attrs["warnings"]):
        if warning.startswith(CANNOT_MAKE):
            facts |= {"misfit": warning, "misfit_sd": float(abs(fit["z"]).max())}
    return facts
