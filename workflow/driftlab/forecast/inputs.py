"""What a future is simulated from: each stage's landscape, and the zones."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from driftkernels.coalescence import future as futures
from driftkernels.coalescence.engine import Progress
from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.sample import Sample
from driftlab.maps.zones import parts_of, read_zones
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.scenario import landscapes, scenario_file
from driftlab.scenario.draws import Draw, at_draw
from driftlab.scenario.periods import in_steps
from driftlab.scenario.preparation import changed
from driftlab.scenario.sampling import candidates_of
from driftlab.scenario.scenario_file import Period, Setup
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Stage
from driftlab.study.maps import MapSource
from driftlab.study.scenario import input_files

# It takes a piece's number, the share of the work that is done, and the piece's progress.
Observer = Callable[[int, float, Progress], None]


@dataclass(frozen=True, eq=False)
class Future:
    start: Setup
    community: PathLike
    stages: Sequence[Setup]  # the first starts at 0
    after: Sequence[float]
    places: np.ndarray | None  # each cell's part of the zones, or -1
    by_cell: bool

    def sample_at(self, time: float) -> Sample:
        return [each.sample for each in self.stages if each.periods[0].start <= time][-1]

    def back_from(self, time: float, replicates: range) -> futures.Future:
        epochs = [each.timeline.epochs[0] for each in self.stages]
        return futures.back_from(time, self.start.timeline.epochs[0], epochs, replicates, self.start.seed)


def read_future(
    scenario: PathLike,
    community: PathLike,
    stages: Sequence[PathLike],
    zones: PathLike | None,
    after: Sequence[float],
    by_cell: bool,
) -> Future:
    start = scenario_file.read_to_simulate(scenario)
    later = [scenario_file.read_to_simulate(stage) for stage in stages]
    if not later or later[0].periods[0].start > 0:
        later.insert(0, start)
    places = artefacts.read(zones, "zones")["place"].values if zones else None
    return Future(start, community, _losses_first(start, later), after, places, by_cell)


def _losses_first(start: Setup, stages: Sequence[Setup]) -> list[Setup]:
    """Where a change both clears and adds habitat, the loss comes first: what is cleared seeds nothing."""
    ordered = []
    for before, stage in itertools.pairwise([start, *stages]):
        old, new = before.landscape, stage.landscape
        if isinstance(old, KernelMap) and isinstance(new, KernelMap):
            kept = np.minimum(old.demes, new.demes)
            if old.reproduction is None and 0 < kept.sum() < min(old.demes.sum(), new.demes.sum()):
                between = replace(stage.periods[0], landscape=replace(old, demes=kept))
                ordered.append(replace(stage, periods=[between]))
        ordered.append(stage)
    return ordered


def generate_stages(
    start: PathLike,
    experiment: Experiment,
    future: str,
    stages: Sequence[Stage],
    paths: Sequence[PathLike],
    draw: Draw | None = None,
) -> None:
    """A scenario file for each stage, or for each of its `steps`. Its one period starts when that does."""
    experiment = at_draw(experiment, draw)
    setup, scenario = scenario_file.read(start), experiment.scenario
    landscape, speciation, where = setup.landscape, experiment.speciation, f"forecast.futures.{future}"
    settings = experiment.simulated() | {"future": [stage.model_dump() for stage in stages]}
    files, since = iter(paths), 0.0
    for stage in stages:
        scenario = changed(scenario, stage.changes(), where)
        try:
            last = landscapes.resolve(scenario, onto=setup.grid)[0] if stage.changes() else landscape
            changes = (
                in_steps(landscape, last, since, stage.at, stage.steps) if stage.steps else [(stage.at, last)]
            )
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if stage.speciation is not None:
            speciation = [stage.speciation] * len(speciation)
        attributes = artefacts.provenance("scenario", settings, inputs=input_files(stage), seed=setup.seed)
        for time, each in changes:
            period = Period(each, speciation, time, stage.out_of_deme, stage.out_of_habitat)
            sample = candidates_of(experiment, each, setup.grid, "cpu")
            scenario_file.write(replace(setup, periods=[period], sample=sample), next(files), attributes)
        landscape, since = last, stage.at


def generate_zones(start: PathLike, source: MapSource, path: PathLike) -> None:
    """Write the zones as parts: the sets of cells that belong to the same zones."""
    try:
        zones, grid = read_zones(source, scenario_file.read(start).grid)
    except InputError as error:
        raise InputError(f"forecast.zones: {error}") from None
    if not zones:
        raise InputError("forecast.zones: no cell of the landscape has a label other than 0; check that map")
    place, member = parts_of(list(zones.values()), grid.shape)
    names = np.array(list(zones), object)
    if all(re.fullmatch(r"-?[1-9][0-9]{0,17}", name) for name in zones):
        names = names.astype(np.int64)
    dataset = xr.Dataset(
        {
            "place": (("y", "x"), place, {"long_name": "the cell's part, or -1 outside all zones"}),
            "member": (("part", "zone"), member, {"long_name": "1 where the part lies in the zone"}),
        },
        {"zone": ("zone", names, {"long_name": "label or name of the zone"})},
    )
    attributes = artefacts.provenance("zones", source.model_dump(), inputs=input_files(source))
    artefacts.write(dataset, path, attributes)


def zone_at(places: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    covered = (x >= 0) & (x < places.shape[1]) & (y >= 0) & (y < places.shape[0])
    return np.where(covered, places[y * covered, x * covered], -1)
