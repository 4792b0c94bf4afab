"""One point's species, counted from its starting community and its futures' tallies."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.coalescence.cells import cells_at
from driftkernels.forecast.descent import STARTING
from driftlab.forecast import immigrants, maps, tallies
from driftlab.forecast.inputs import read_stages, zone_at
from driftlab.forecast.specks import Specks
from driftlab.forecast.starting import by_places
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario import guilds, scenario_file
from driftlab.scenario.scenario_file import Setup
from driftlab.scenario.variation import on_average
from driftlab.simulation import community as stored
from driftlab.simulation import ladders, running
from driftlab.simulation.community import RUNS, Community
from driftlab.study.forecast import DECLINES

MOMENTS = ("future", "after")
BY_TYPE = ["starting_richness", "individuals", "original_species"]
STEPPED = {"long_name": "1 where the counts were stepped forward, and 0 where individuals were traced"}


def count(
    scenario: PathLike,
    community: PathLike,
    futures: Mapping[str, Sequence[PathLike]],
    stages: Mapping[str, Sequence[PathLike]],
    zones: PathLike | None,
    after: Sequence[float],
    is_open: bool,
    outputs: Mapping[str, PathLike],
    backend: str,
    memory_gb: float | None,
    ladder: PathLike | None = None,
) -> None:
    """`futures` has the tallies of each, and `stages` its landscapes.

    `outputs` has `counts`, and any of `map`, `zones`, `community`. `is_open` says whether species can come
    from outside the sample.
    """
    start, zoning = scenario_file.read(scenario), artefacts.read(zones, "zones") if zones else None
    rungs = ladders.read(ladder) if ladder else []
    runner = running.runner(start, backend, True, memory_gb, ladder=rungs[0] if rungs else None)
    outsiders = immigrants.species_of(map(_read, futures.values()), runner) if is_open else None
    known = stored.known_of_pool(community) if start.pool else None

    def each_future() -> Iterator[pd.DataFrame]:
        """One at a time, since all together may not fit."""
        for at, paths in enumerate(futures.values()):
            tally = _read(paths)
            if outsiders is not None:
                tally = immigrants.named(tally, outsiders, start.sample.size)
            if known:
                tally = immigrants.from_the_pool(tally, start, known)
            yield tally.assign(moment=at * len(after) + tally["time"])

    def write(kind: str, dataset: xr.Dataset, **more: str) -> None:
        sources = [scenario, community, *itertools.chain(*futures.values())]
        attributes = artefacts.derived(f"forecast {kind} of a point", sources) | more
        artefacts.write(dataset, outputs[kind], attributes)

    coordinates = {
        "replicate": np.arange(start.replicates),
        "speciation": start.speciation,
        "future": np.array(list(futures), object),
        "after": ("after", list(after), {"long_name": "generations from the start"}),
    }
    axes, (starting, specks) = xr.Dataset(coords=coordinates), _survey(community, runner, zoning)
    whole = _counts((tally.assign(zone=0) for tally in each_future()), starting.assign(zone=0), axes, 1)
    stepped = [artefacts.attributes_of(paths[0]).get("stepped_times", 0) for paths in futures.values()]
    whole["stepped"] = MOMENTS, (np.arange(len(after)) < np.array(stepped)[:, None]).astype(np.int8), STEPPED
    found = whole.isel(zone=0).merge(specks.dataset())
    if start.guild_names:
        found = found.merge(_by_type(each_future(), starting, axes, start))
    write("counts", found)
    if zoning:
        parts = (_by_zone(tally, zoning) for tally in each_future())
        found = _counts(parts, _by_zone(starting, zoning), axes, zoning.sizes["zone"])
        write("zones", found.assign_coords(zone=zoning["zone"].values))
    if "map" in outputs:
        later = [list(map(on_average, read_stages(start, paths))) for paths in stages.values()]
        mapped = maps.maps_of(
            community,
            runner,
            rungs,
            later,
            whole.isel(zone=0),
            is_open,
            lambda: pd.concat(map(_survivors, each_future())),
        )
        write("map", mapped, grid=json.dumps(start.grid and dataclasses.asdict(start.grid)))
    if "community" in outputs:
        write("community", _community(pd.concat(each_future(), ignore_index=True), start, axes))


def _read(shards: Sequence[PathLike]) -> pd.DataFrame:
    return pd.concat(
        (tallies.from_dataset(artefacts.read(path, "tally")) for path in shards), ignore_index=True
    )


def _survivors(tally: pd.DataFrame) -> pd.DataFrame:
    left = tally.loc[tally["origin"] == STARTING, ["run", "moment", "low"]].drop_duplicates()
    return left.rename(columns={"low": "species"}).astype(np.int64)


def _survey(
    community: PathLike, runner: running.Runner, zoning: xr.Dataset | None
) -> tuple[pd.DataFrame, Specks]:
    """Each run's starting species by part of the zones, and those of specks."""
    start, (x, y, _) = runner.setup, runner.setup.sample.cells()
    specks, found = Specks(start), []
    zones = zone_at(zoning["place"].values, x, y).astype(np.int64) if zoning else 0
    places = len(specks.is_speck) * zones + specks.places
    for run, species, both, individuals in by_places(community, runner, cells_at(x, y), places):
        zone, place = np.divmod(both, len(specks.is_speck))
        rows = pd.DataFrame({"run": run, "species": species, "zone": zone, "individuals": individuals})
        specks.add(rows.assign(place=place))
        found.append(rows)
    return pd.concat(found), specks


def _by_zone(rows: pd.DataFrame, zoning: xr.Dataset) -> pd.DataFrame:
    """Rows whose `zone` is a part, repeated for each zone that the part lies in."""
    part, zone = np.nonzero(zoning["member"].values)
    members = pd.DataFrame({"part": part, "zone": zone})
    return rows.rename(columns={"zone": "part"}).merge(members).drop(columns="part")


def _by_type(
    futures: Iterable[pd.DataFrame], starting: pd.DataFrame, axes: xr.Dataset, start: Setup
) -> xr.Dataset:
    """The counts of each type's specialists, and of the generalists."""
    starting = starting.assign(zone=guilds.Numbering(start).guild_of(starting["species"].to_numpy()))
    tallied = (tally.assign(zone=tally["guild"]) for tally in futures)
    found = _counts(tallied, starting, axes, len(start.guild_names))[BY_TYPE]
    found = found.rename({"zone": "type", **{name: f"type_{name}" for name in BY_TYPE}})
    meaning = {"long_name": "the type whose specialists are counted, or the generalists"}
    return found.assign_coords(type=("type", np.array(start.guild_names, object), meaning))


def _counts(
    futures: Iterable[pd.DataFrame], starting: pd.DataFrame, axes: xr.Dataset, zones: int
) -> xr.Dataset:
    """From each future's tally. `starting` has each run's original species in each zone, in any rows."""
    dims, keys = (*RUNS, *MOMENTS), ["run", "zone", "species"]
    starting = starting.groupby(keys, as_index=False).agg(at_first=("individuals", "sum"))
    shape = [*(axes.sizes[name] for name in dims), zones]
    at_first = np.zeros((shape[0] * shape[1], zones), np.int64)
    np.add.at(at_first, (starting["run"], starting["zone"]), 1)
    totals = np.zeros((3 + len(DECLINES), len(at_first), shape[2] * shape[3], zones), np.int64)
    individuals, richness, original, *holding_on = totals

    def add(totals: np.ndarray, rows: pd.DataFrame, amounts: pd.Series | int = 1) -> None:
        np.add.at(totals, (rows["run"], rows["moment"], rows["zone"]), np.asarray(amounts))

    for tally in futures:
        names = ["run", "moment", "zone", "guild", "origin", "high", "low"]
        species = tally.groupby(names, as_index=False, sort=False)["individuals"].sum()
        old = species[species["origin"] == STARTING]
        old = old.assign(species=old["low"].astype(np.int64)).merge(starting, on=keys)
        add(individuals, species, species["individuals"])
        add(richness, species)
        add(original, old)
        for percent, holding in zip(DECLINES, holding_on, strict=True):
            add(holding, old[100 * old["individuals"] > (100 - percent) * old["at_first"]])
    later = {"individuals": individuals, "richness": richness, "original_species": original}
    declined = np.stack([at_first[:, None] - holding for holding in holding_on], axis=-1)
    shares = "decline", np.array(DECLINES) / 100, {"long_name": "share of a species' starting individuals"}
    found = axes.assign(starting_richness=((*RUNS, "zone"), at_first.reshape(*shape[:2], zones)))
    found = found.assign({name: ((*dims, "zone"), each.reshape(shape)) for name, each in later.items()})
    found["declined"] = (*dims, "zone", "decline"), declined.reshape(*shape, len(DECLINES))
    return found.assign_coords(decline=shares)


def _labels(tally: pd.DataFrame, size: int) -> np.ndarray:
    """Starting species keep their labels, which are below the sample's size. Others get labels from it up."""
    species, others = tally["low"].to_numpy().astype(np.int64), (tally["origin"] != STARTING).to_numpy()
    number = tally[others].groupby(["run", "guild", "origin", "high", "low"]).ngroup()
    species[others] = size + number - number.groupby(tally["run"][others]).transform("min")
    return species


def _community(tally: pd.DataFrame, start: Setup, axes: xr.Dataset) -> xr.Dataset:
    """As community.nc, with a stretch of records for each run, future and time."""
    tally = tally.assign(species=_labels(tally, start.sample.size))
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
