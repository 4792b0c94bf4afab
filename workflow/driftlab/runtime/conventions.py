"""The CF conventions for netCDF. A file claims them only if it can meet them with the names that it has."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from driftlab.runtime import logs
from driftlab.runtime.files import without_home

CONVENTIONS = "CF-1.11"
# Those of our units that UDUNITS knows. It has no cells or generations.
UNITS = re.compile(r"1|([\d.]+ )?m|m2|ha|s|s-1|byte( s-1)?|degrees_(east|north)")
SHARED_COORDINATES = {"replicate": "number of the replicate", "speciation": "speciation probability"}


def obstacles(dataset: xr.Dataset) -> Iterator[str]:
    """What a dataset has that CF does not allow."""
    for name, variable in dataset.variables.items():
        if not re.fullmatch(r"[A-Za-z]\w*", str(name), re.ASCII):
            yield f"the name {name}"
        if not UNITS.fullmatch(str(variable.attrs.get("units", "1"))):
            yield f"the units of {name}"
        if variable.dims == (name,) and not _is_ordered_numbers(variable.values):
            yield f"the coordinate {name}, which is text or out of order"
        if "GeoTransform" in variable.attrs and "grid_mapping_name" not in variable.attrs:
            yield "a projection that CF has no name for"
        if "grid_mapping" in variable.attrs and not {"x", "y"} <= set(dataset.coords):
            yield "a rotated map"


def _is_ordered_numbers(values: np.ndarray) -> bool:
    if values.dtype.kind not in "iuf" or np.isnan(values).any():
        return False
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def unfilled(dataset: xr.Dataset) -> xr.Dataset:
    """With no encoding, but that its coordinates get no fill value, which xarray gives to every float."""
    dataset = dataset.drop_encoding()
    for name in dataset.indexes:
        dataset.variables[name].encoding = {"_FillValue": None}
    return dataset


def shareable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """These attributes with the running step's warnings added, and without the user's home folder."""
    warnings = dict.fromkeys([*json.loads(attributes.get("warnings", "[]")), *logs.warnings_so_far()])
    found = {**attributes, "warnings": json.dumps(list(warnings), ensure_ascii=False)}
    return {key: without_home(value) if isinstance(value, str) else value for key, value in found.items()}


def described(dataset: xr.Dataset, attributes: Mapping[str, Any]) -> xr.Dataset:
    """As it is to be stored: with these attributes, and with `Conventions` if it meets them."""
    dataset = unfilled(dataset)
    dataset.attrs = shareable({**dataset.attrs, **attributes})
    for name, variable in dataset.variables.items():
        if name in SHARED_COORDINATES:
            variable.attrs = {"long_name": SHARED_COORDINATES[str(name)], **variable.attrs}
    dataset.attrs.pop("Conventions", None)
    if not any(obstacles(dataset)):
        dataset.attrs["Conventions"] = CONVENTIONS
    return dataset
