"""A fit's estimates as people read them: in metres, and under short names."""

import json

import numpy as np
import xarray as xr

from driftlab.study.names import capital, name_of, number

VALUES = ("draws", "median", "low", "high", "prior_low", "prior_high")
HELD_OUT = ("held_out_truth", "held_out_median", "held_out_low", "held_out_high")


def in_metres(fit: xr.Dataset) -> xr.Dataset:
    """Where the size of a cell is known."""
    units = [
        (units.replace("cells", "m") if np.isfinite(metres) else units).replace("2", "²")
        for units, metres in zip(fit["units"].values, fit["metres"].values, strict=True)
    ]
    scaled = {name: fit[name] * fit["metres"].fillna(1) for name in (*VALUES, *HELD_OUT)}
    return fit.assign(scaled).assign(units=("key", np.array(units, object)))


def _name(one: xr.Dataset) -> str:
    return name_of(one["key"].item(), brief=True)


def label(one: xr.Dataset) -> str:
    """Of one key."""
    return capital(name_of(one["key"].item())) + f" ({one['units'].item()})" * bool(one["units"].item())


def in_words(fit: xr.Dataset) -> list[str]:
    """The estimates with their intervals, and the coverage of those."""
    estimates: list[str] = []
    fit, covered = in_metres(fit), []
    for one in (fit.isel(key=at) for at in range(fit.sizes["key"])):
        units = f" {one['units'].item()}".rstrip()
        low, median, high = (number(float(one[name]), 3) for name in ("low", "median", "high"))
        level = f"{fit.attrs['level']:.0%} credible interval " * (not estimates)
        estimates.append(f"{_name(one)} = {median}{units} ({level}{low} to {high}{units})")
        covered.append(f"{float(one['coverage']):.0%} for {_name(one)}")
    return [
        f"The census gives {' and '.join(estimates)}.",
        f"In {fit.sizes['held_out']} held-out simulations, such intervals held the truth in "
        f"{' and '.join(covered)}.",
    ]


def warnings_of(fit: xr.Dataset) -> list[str]:
    return json.loads(fit.attrs["warnings"])
