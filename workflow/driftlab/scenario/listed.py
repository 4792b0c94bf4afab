"""Starting from listed lineages: `sample.lineages`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.engine import Engine
from driftkernels.coalescence.lineages import LINEAGE
from driftkernels.coalescence.sample import Sample, strips
from driftkernels.coalescence.state import Members, State, signatures
from driftkernels.coalescence.timeline import Time
from driftlab.maps.tables import read_table
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.scenario import lineage_file, stored
from driftlab.scenario.scenario_file import Setup
from driftlab.study import keys
from driftlab.study.history import FixUps


def starting_from(setup: Setup, listing: keys.Sample) -> Setup:
    """A setup whose sample and first state are those that `sample.lineages` lists."""
    path = str(listing.lineages)
    if not Path(path).is_file():
        raise InputError(f"sample.lineages: {path} does not exist; check the path")
    return (_from_pause if Path(path).suffix.lower() == ".nc" else _from_table)(setup, listing, path)


def _from_pause(setup: Setup, listing: keys.Sample, path: str) -> Setup:
    dataset = lineage_file.unseal(path, "lineages")
    generations, epoch = float(dataset["generations"]), json.loads(dataset.attrs["epoch"])
    if listing.after is not None and not np.isclose(listing.after, generations):
        raise InputError(
            f"{path} was paused at {generations:g} generations and goes on there; remove `sample.after`"
        )
    if (stored_runs := dataset["live"].shape) != (setup.replicates, len(setup.speciation)):
        raise InputError(
            f"{path} holds {stored_runs[0]} replicates of {stored_runs[1]} speciation values; set "
            "`replicates` and `speciation` to as many"
        )
    state, setup = stored.state_from(dataset), replace(setup, sample=stored.sample_from(dataset))
    _check_within_map(setup, path)
    ends = [older.start for older in setup.periods[1:]] + [np.inf]
    for at, (same, end) in enumerate(zip(setup.timeline.epochs, ends, strict=True)):
        unchanged = (same.start, same.scenario.digest) == (epoch["start"], epoch["tables"])
        if unchanged and (end == np.inf or state.time.tick <= same.tick_at(end)):
            start = replace(state, time=Time(0, state.time.tick))
            return replace(setup, periods=setup.periods[at:], first_stream=epoch["stream"], start=start)
    # In another landscape the clock starts anew, so it must not draw the numbers that it has used.
    setup = replace(_cut(setup, listing, generations), first_stream=epoch["stream"] + 1)
    return _fitted(setup, state, dataset["lineage_deme"].values)


def _check_within_map(setup: Setup, path: str) -> None:
    if extent := setup.timeline.epochs[0].scenario.extent:
        x, y, _ = setup.sample.cells()
        if min(x.min(), y.min()) < 0 or x.max() >= extent[0] or y.max() >= extent[1]:
            raise InputError(
                f"{path} has sampled cells outside this scenario's {extent[0]:,} columns and {extent[1]:,} "
                "rows; use a map on the grid that it was paused on"
            )


def _from_table(setup: Setup, listing: keys.Sample, path: str) -> Setup:
    table = read_table(path, {"x": int, "y": int}, {"slot": int})
    table = table.assign(slot=table.get("slot", 0)).sort_values(["y", "x", "slot"], kind="stable")
    extent = setup.timeline.epochs[0].scenario.extent
    limits = [(0, size) for size in extent] if extent else [(-(2**31), 2**31)] * 2
    for name, (least, end) in zip(("x", "y", "slot"), [*limits, (0, 2**40)], strict=True):
        if len(outside := table[(table[name] < least) | (table[name] >= end)]):
            raise InputError(
                f"{path}, line {outside.index[0]}: {name} is {outside[name].iloc[0]}; "
                f"use {least} to {end - 1:,}"
            )
    if listing.shared_slot == "abort" and len(shared := table[table.duplicated(["x", "y", "slot"])]):
        x, y, slot = shared.iloc[0][["x", "y", "slot"]]
        raise InputError(
            f"{path}, line {shared.index[0]}: another lineage is in slot {slot} of cell (x {x}, y {y}) too; "
            "give each its own `slot`, or set `sample.shared_slot: merge`"
        )
    count, total = len(table), len(table) * setup.runs
    require_memory(total * 256, f"{total:,} listed lineages", "use fewer replicates")
    cells = table.groupby(["y", "x"]).size().reset_index(name="count")
    sample: Sample = strips(cells["x"].to_numpy(), cells["y"].to_numpy(), 1, cells["count"].to_numpy())
    one_run = np.zeros(count, LINEAGE)
    one_run["cell"], one_run["level"] = cells_at(table["x"].to_numpy(), table["y"].to_numpy()), table["slot"]
    one_run["size"], one_run["signature"] = 1, signatures(one_run["cell"])
    lineages = np.tile(one_run, setup.runs)
    lineages["run"] = np.arange(total) // count
    members = Members(np.arange(total, dtype=np.uint32), np.arange(total) % count, np.ones(total, np.uint32))
    setup = replace(_cut(setup, listing, listing.after or 0.0), sample=sample)
    return _fitted(setup, State(Time(0, 0), lineages, 0, members), None)


def _cut(setup: Setup, listing: keys.Sample, generations: float) -> Setup:
    """Without the time before `generations`."""
    first, *older = setup.periods[sum(period.start <= generations for period in setup.periods) - 1 :]
    fix_ups = {key: getattr(listing, key) for key in FixUps.model_fields if getattr(listing, key) != "abort"}
    return replace(setup, periods=[replace(first, start=generations, **fix_ups), *older])


def _fitted(setup: Setup, state: State, old_demes: np.ndarray | None) -> Setup:
    return replace(setup, start=Engine(setup.timeline, setup.sample).entering(state, 0, old_demes))
