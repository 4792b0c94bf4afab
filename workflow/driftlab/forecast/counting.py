"""One point's species, counted from its starting community and its futures' tallies."""

import dataclasses
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from driftlab.forecast import immigrants, maps, tallies
from driftlab.forecast.inputs import zone_at
from driftlab.forecast.specks import Specks
from driftlab.forecast.tallies import STARTING
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario import scenario_file
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import community as stored
from driftlab.simulation import ladders, running
from driftlab.simulation.community import RUNS, Community, communities

MOMENTS = ("future", "after")
RECORDS_AT_ONCE = 1 << 22


def count(
    scenario: PathLike,
    community: PathLike,
    futures: Mapping[str, Sequence[PathLike]],
    zones: PathLike | None,
    after: Sequence[float],
    outputs: Mapping[str, PathLike],
    backend: str,
    memory_gb: float | None,
    ladder: PathLike | None = None,
) -> None:
    """`futures` has the tallies of each. `outputs` has `counts`, and any of `map`, `zones`, `community`."""
    start = scenario_file.read(scenario)
    tally = pd.concat(
        [
            tallies.from_dataset(artefacts.read(path, "tally")).assign(future=at)
            for at, paths in enumerate(futures.values())
            for path in paths
        ],
        ignore_index=True,
    )
    runner = running.runner(start, backend, True, memory_gb, ladder=ladders.read(ladder) if ladder else None)
    tally = _labelled(immigrants.named(tally, runner), start.sample.size)
    tally["moment"] = tally["future"] * len(after) + tally["time"]
    zoning = artefacts.read(zones, "zones") if zones else None
    coordinates = {
        "replicate": np.arange(start.replicates),
        "speciation": start.speciation,
        "future": np.array(list(futures), object),
        "after": ("after", list(after), {"long_name": "generations from the start"}),
    }
    moments, survivors = len(futures) * len(after), tally[tally["origin"] == STARTING]
    spread, specks = (
        maps.Spread(start, moments) if "map" in outputs else None,
        Specks(start.landscape, start.replicates, start.runs),
    )
    present, in_zones = [], []
    for records in _records(community):
        present.append(records[["run", "species"]].drop_duplicates())
        specks.add(records)
        if spread:
            spread.add(records, survivors[survivors["run"].between(*records["run"].iloc[[0, -1]])])
        if zoning:
            places = zone_at(zoning["place"].values, records["x"].to_numpy(), records["y"].to_numpy())
            in_zones.append(records[["run", "species"]].assign(zone=places).drop_duplicates())

    def write(kind: str, dataset: xr.Dataset, **more: str) -> None:
        sources = [scenario, community, *itertools.chain(*futures.values())]
        attributes = artefacts.derived(f"forecast {kind} of a point", sources) | more
        artefacts.write(dataset, outputs[kind], attributes)

    whole = _counts(
        tally.assign(zone=0),
        pd.concat(present).assign(zone=0),
        xr.Dataset(coords=coordinates | {"zone": [0]}),
    )
    write("counts", whole.isel(zone=0, drop=True).merge(specks.dataset()))
    if zoning:
        axes = xr.Dataset(coords=coordinates | {"zone": zoning["zone"].values})
        starting = _by_zone(pd.concat(in_zones), zoning).drop_duplicates()
        write("zones", _counts(_by_zone(tally, zoning), starting, axes))
    if spread:
        grid = json.dumps(start.grid and dataclasses.asdict(start.grid))
        write(
            "map", spread.dataset({name: coordinates[name] for name in ("speciation", *MOMENTS)}), grid=grid
        )
    if "community" in outputs:
        write("community", _community(tally, start, xr.Dataset(coords=coordinates)))


def _by_zone(rows: pd.DataFrame, zoning: xr.Dataset) -> pd.DataFrame:
    """Rows whose `zone` is a part, repeated for each zone that the part lies in."""
    part, zone = np.nonzero(zoning["member"].values)
    members = pd.DataFrame({"part": part, "zone": zone})
    return rows.rename(columns={"zone": "part"}).merge(members).drop(columns="part")


def _labelled(tally: pd.DataFrame, size: int) -> pd.DataFrame:
    """Starting species keep their labels, which are below the sample's size. Others get labels from it up."""
    species, others = tally["low"].to_numpy().astype(np.int64), (tally["origin"] != STARTING).to_numpy()
    number = tally[others].groupby(["run", "origin", "high", "low"]).ngroup()
    species[others] = size + number - number.groupby(tally["run"][others]).transform("min")
    return tally.drop(columns=["high", "low"]).assign(species=species)


def _records(community: PathLike) -> Iterator[pd.DataFrame]:
    """The starting communities, in batches of whole runs."""
    runs: list[Community] = []
    first = held = 0
    for run in itertools.chain((each for *_, each in communities(community)), [None]):
        if run:
            runs.append(run)
            held += len(run.x)
        if runs and (held >= RECORDS_AT_ONCE or not run):
            columns = dict(zip(Community._fields, map(np.concatenate, zip(*runs, strict=True)), strict=True))
            numbers = np.repeat(first + np.arange(len(runs)), [len(each.x) for each in runs])
            yield pd.DataFrame(columns | {"run": numbers}, copy=False)
            runs, first, held = [], first + len(runs), 0


def _counts(tally: pd.DataFrame, starting: pd.DataFrame, axes: xr.Dataset) -> xr.Dataset:
    """`starting` has each run's species in each zone. Those are its original ones."""

    def total(rows: pd.DataFrame, dims: tuple[str, ...], weights: pd.Series | None = None) -> xr.Variable:
        shape = [axes.sizes[name] for name in dims]
        outer = (
            rows["run"] * (axes.sizes["future"] * axes.sizes["after"]) + rows["moment"]
            if "after" in dims
            else rows["run"]
        )
        sums = np.zeros(np.prod(shape), np.int64)
        np.add.at(
            sums,
            (outer * axes.sizes["zone"] + rows["zone"]).to_numpy(),
            1 if weights is None else weights.to_numpy(),
        )
        return xr.Variable(dims, sums.reshape(shape))

    tally, starting = tally[tally["zone"] >= 0], starting[starting["zone"] >= 0]
    species, later = tally[["run", "moment", "zone", "species"]].drop_duplicates(), (*RUNS, *MOMENTS, "zone")
    return axes.assign(
        starting_richness=total(starting, (*RUNS, "zone")),
        individuals=total(tally, later, tally["individuals"]),
        richness=total(species, later),
        original_species=total(species.merge(starting, on=["run", "zone", "species"]), later),
    )


def _community(tally: pd.DataFrame, start: Setup, axes: xr.Dataset) -> xr.Dataset:
    """As community.nc, with a stretch of records for each run, future and time."""
    records = tally.groupby(["run", "moment", "y", "x", "species"], as_index=False)["individuals"].sum()
    dims = (*RUNS, *MOMENTS)
    shape = [axes.sizes[name] for name in dims]
    lengths = np.bincount(
        records["run"] * (shape[2] * shape[3]) + records["moment"], minlength=np.prod(shape)
    )
    columns = Community(*(records[name].to_numpy() for name in Community._fields))
    dataset = stored.to_dataset(columns, lengths.reshape(shape), start.speciation, dims).assign_coords(
        axes.coords
    )
    dataset["species"].attrs["long_name"] = (
        "a starting species' label, or from the starting sample's size up, a later one's"
    )
    return stored.located(dataset, start.grid)
