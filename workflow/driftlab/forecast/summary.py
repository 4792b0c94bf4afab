"""An experiment's forecast over its sweep: forecast.nc, forecast_zones.nc and forecast_map.nc."""

import json
from collections.abc import Sequence

import numpy as np
import xarray as xr

from driftlab.forecast import maps, specks
from driftlab.forecast.counting import BY_TYPE
from driftlab.runtime import artefacts
from driftlab.runtime.errors import log
from driftlab.runtime.files import InMemory, PathLike
from driftlab.simulation import sweeps
from driftlab.simulation.replicates import ESTIMATES, in_years, intervals
from driftlab.study.forecast import DECLINES, UNCHANGED
from driftlab.study.scenario import GENERALISTS

MEANINGS = {
    "starting_richness": "species at the start",
    "individuals": "individuals",
    "richness": "species, new ones included",
    "original_species": "starting species that are still there",
    "extinctions": "{}extinctions: starting species that are gone",
    "declined": "starting species that have lost at least that share of their individuals, or all",
    "excess_extinctions": "{}extinctions, less those of the unchanged future",
}
LOCAL = (
    "These are local extinctions: a species that is gone from the area may live on outside it, and return."
)


def baseline_of(forecast: xr.Dataset) -> str:
    """The future that the others are compared with. Results of 0.1 name none."""
    return forecast.attrs.get("baseline", UNCHANGED)


def derived(counts: xr.Dataset, local: bool) -> xr.Dataset:
    """With all that follows from the counts of each run."""
    extinctions = (counts["starting_richness"] - counts["original_species"]).transpose(
        *counts["richness"].dims
    )
    found = counts.assign(
        extinctions=extinctions, excess_extinctions=extinctions - extinctions.sel(future=UNCHANGED, drop=True)
    )
    for name, words in MEANINGS.items():
        found[name].attrs = {"long_name": words.format("local " * local)}
        found.update(intervals(name, found[name].long_name, found[name]))
    if "type" in counts.dims:
        found.update(_by_type(counts, local))
    original = counts["original_species"]
    meaning = "original species in `future`, less those in `against`, in the same replicate"
    # One future at a time, since all replicates of all pairs would take the most memory by far.
    pairs = [
        intervals("saved", meaning, original - other.drop_vars("future"))
        for other in original.transpose("future", ...)
    ]
    for name, first in pairs[0].items():
        saved = xr.concat([each[name] for each in pairs], "against").assign_coords(
            against=counts["future"].values
        )
        place = first.dims.index("future") + 1
        found[name] = saved.transpose(*first.dims[:place], "against", ...)
    found["half_excess_after"] = _half_paid(found)
    return found.assign_attrs(
        scope="local" if local else "landscape", **({"comment": LOCAL} if local else {})
    )


def _by_type(counts: xr.Dataset, local: bool) -> dict[str, xr.DataArray]:
    found = {name: counts[f"type_{name}"] for name in MEANINGS if f"type_{name}" in counts}
    left = found["original_species"]
    found["extinctions"] = lost = (found["starting_richness"] - left).transpose(*left.dims)
    found["excess_extinctions"] = lost - lost.sel(future=UNCHANGED, drop=True)
    described = {}
    for name, runs in found.items():
        meaning = f"of the type, {MEANINGS[name].format('local ' * local)}"
        described[f"type_{name}"] = runs.assign_attrs(long_name=meaning)
        described |= intervals(f"type_{name}", meaning, runs)
    return described


def _half_paid(found: xr.Dataset) -> xr.DataArray:
    """Between two times, the excess is taken to grow with log(1 + generations)."""
    after = found["after"].values

    def crossing(mean: np.ndarray, low: np.ndarray) -> float:
        peak = mean.argmax()
        if mean[peak] <= 0 or low[peak] <= 0:  # no excess beyond chance
            return np.nan
        at = int((mean >= mean[peak] / 2).argmax())
        if at == 0:  # by then, if not before
            return 0 if after[0] == 0 else np.nan
        return np.expm1(np.interp(mean[peak] / 2, mean[at - 1 : at + 1], np.log1p(after[at - 1 : at + 1])))

    excess = (found[f"excess_extinctions_{end}"] for end in ("mean", "low"))
    half = xr.apply_ufunc(
        crossing, *excess, input_core_dims=[["after"]] * 2, vectorize=True, output_dtypes=[float]
    )
    half.attrs = {
        "long_name": "generations by which the excess reaches half of its highest value among the times"
    }
    return half


def summarise(
    points: Sequence[PathLike],
    places: sweeps.Places,
    generation_years: Sequence[float | None],
    local: bool,
    kind: str,
    netcdf: PathLike,
    csv: PathLike,
    start_year: float | None = None,
    baseline: str = UNCHANGED,
) -> None:
    """Of the whole landscape or, for the kind `forecast_zones`, of each zone."""
    datasets = [artefacts.read(path) for path in points]
    local = local or any("cut_by_region" in each.attrs for each in datasets)
    counts = sweeps.with_folders(with_the_same_types(datasets), places, dict.fromkeys(MEANINGS, 0))
    dataset = derived(counts, local or "zone" in counts.dims).assign_attrs(baseline=baseline)
    dataset = in_years(dataset, places, generation_years, "years from the start", start_year)
    if kind == "forecast" and (warning := specks.warning(dataset)):
        log.warning("%s", warning)
    artefacts.write(dataset, netcdf, artefacts.derived(kind, points) | {"swept": json.dumps(list(places[0]))})
    if not isinstance(csv, InMemory):
        artefacts.write_csv(sweeps.tidy(_columns(dataset)), csv)


def with_the_same_types(counts: Sequence[xr.Dataset]) -> Sequence[xr.Dataset]:
    """Those of a sweep's points or a posterior's draws. Where one has no types, all are generalists."""
    if not any("type" in each.dims for each in counts):
        return counts
    only = np.array([GENERALISTS], object)
    typed = [
        each
        if "type" in each.dims
        else each.assign({f"type_{name}": each[name].expand_dims(type=only, axis=-1) for name in BY_TYPE})
        for each in counts
    ]
    names = dict.fromkeys(name for each in typed for name in each["type"].values)
    ordered = np.array(sorted(names, key=lambda name: name == GENERALISTS), object)
    return [each.reindex(type=ordered, fill_value=0) for each in typed]


def _columns(dataset: xr.Dataset) -> xr.Dataset:
    """The means and their intervals, with a column for each decline, and `saved` against the baseline."""
    columns = dataset[[f"{name}_{end}" for name in MEANINGS if name != "declined" for end in ESTIMATES]]
    for end in ESTIMATES:
        columns[f"saved_{end}"] = dataset[f"saved_{end}"].sel(against=baseline_of(dataset), drop=True)
    for at, percent in enumerate(DECLINES):
        for end in ESTIMATES:
            columns[f"declined_{percent}_{end}"] = dataset[f"declined_{end}"].isel(decline=at, drop=True)
    return columns.drop_vars("folder", errors="ignore")


def gather_maps(
    points: Sequence[PathLike],
    places: sweeps.Places,
    generation_years: Sequence[float | None],
    local: bool,
    path: PathLike,
    start_year: float | None = None,
) -> None:
    datasets = [artefacts.read(each) for each in points]
    local = local or any("cut_by_region" in each.attrs for each in datasets)
    dataset = sweeps.with_folders(datasets, places, dict.fromkeys(maps.MEANINGS, 0))
    dataset = in_years(dataset, places, generation_years, "years from the start", start_year)
    dataset = sweeps.georeferenced(dataset, {each.attrs["grid"] for each in datasets})
    attributes = {"swept": json.dumps(list(places[0])), "scope": "local" if local else "landscape"}
    artefacts.write(dataset, path, artefacts.derived("forecast_map", points) | attributes)
