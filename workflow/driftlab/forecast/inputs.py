"""What a future is simulated from: each stage's landscape, and the zones."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from driftkernels.coalescence import future as futures
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.coalescence.sample import Sample
from driftlab.maps.repair import repaired_matrix
from driftlab.maps.zones import read_zones, split_into_parts
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, about, unsaid
from driftlab.runtime.files import PathLike
from driftlab.scenario import guilds, scenario_file
from driftlab.scenario.own_scenario import Landscape
from driftlab.scenario.reproduction import check_parents
from driftlab.scenario.scenario_file import Setup
from driftlab.scenario.variation import in_replicate
from driftlab.study.maps import MapSource
from driftlab.study.scenario import input_files


@dataclass(frozen=True, eq=False)
class Future:
    start: Setup
    stages: Sequence[Setup]  # the first starts at 0
    after: Sequence[float]
    places: np.ndarray | None  # each cell's part of the zones, or -1
    by_cell: bool
    replicates: range
    guild: int = 0

    @property
    def varies(self) -> bool:
        """Whether its replicates differ in their maps."""
        return any(stage.periods[0].variation for stage in self.stages)

    def parts(self) -> list[tuple[range, int]]:
        """The replicates and guild of each part that has one map for each stage."""
        groups = [range(at, at + 1) for at in self.replicates] if self.varies else [self.replicates]
        return list(itertools.product(groups, guilds.sampled(self.start)))

    def part(self, replicates: range, guild: int) -> "Future":
        """As an engine can run it. Its times end where nobody is left."""
        start, stages, after = guilds.of_guild(self.start, guild), list[Setup](), self.after
        for whole in self.stages:
            stage = guilds.of_guild(in_replicate(whole, replicates[0], self.start), guild)
            if _leaves_nobody([start, *stages][-1].landscape, stage.landscape):
                after = [time for time in after if time < stage.periods[0].start]
                break
            stages.append(stage)
        stages = _losses_first(start, stages)
        return replace(self, start=start, stages=stages, after=after, replicates=replicates, guild=guild)

    def sample_at(self, time: float) -> Sample:
        return [each.sample for each in self.stages if each.periods[0].start <= time][-1]

    def back_from(self, time: float, replicates: range) -> futures.Future:
        epochs = [each.timeline.epochs[0] for each in self.stages]
        return futures.back_from(time, self.start.timeline.epochs[0], epochs, replicates, self.start.seed)


def read_future(
    scenario: PathLike,
    stages: Sequence[PathLike],
    zones: PathLike | None,
    after: Sequence[float],
    by_cell: bool,
) -> Future:
    start = scenario_file.read_to_simulate(scenario)
    places = artefacts.read(zones, "zones")["place"].values if zones else None
    return Future(start, read_stages(start, stages), after, places, by_cell, range(start.replicates))


def read_stages(start: Setup, paths: Sequence[PathLike]) -> list[Setup]:
    """A future's landscapes, the first of which starts at 0."""
    stages = [scenario_file.read_to_simulate(path) for path in paths]
    if not stages or stages[0].periods[0].start > 0:
        stages.insert(0, _unchanged(start))
    return stages


def _leaves_nobody(old: Landscape, new: Landscape) -> bool:
    if not (isinstance(old, KernelMap) and isinstance(new, KernelMap)):
        return False
    return not np.minimum(old.demes, new.demes).any()


def _unchanged(start: Setup) -> Setup:
    """The starting landscape as a stage."""
    if start.periods[0].speciation == start.future_speciation:
        return start
    return replace(start, periods=[replace(start.periods[0], speciation=start.future_speciation)])


def _losses_first(start: Setup, stages: Sequence[Setup]) -> list[Setup]:
    """Where a change both clears and adds habitat, the loss comes first: what is cleared seeds nothing."""
    ordered = []
    for before, stage in itertools.pairwise([start, *stages]):
        if cleared := after_the_loss(before.landscape, stage.landscape):
            ordered.append(replace(stage, periods=[replace(stage.periods[0], landscape=cleared)]))
        ordered.append(stage)
    return ordered


def after_the_loss(old: Landscape, new: Landscape) -> KernelMap | MatrixMap | None:
    """What is left of the old map before any habitat is added, if the change does both."""
    if not (isinstance(old, KernelMap | MatrixMap) and isinstance(new, KernelMap | MatrixMap)):
        return None
    kept = np.minimum(old.demes, new.demes)
    if new.demes.any() and not kept.any():
        raise InputError(
            "it clears all the habitat at once, so nobody is left to settle the new; add the new habitat in "
            "an earlier stage than the clearing"
        )
    if kept.sum() == min(old.demes.sum(), new.demes.sum()):
        return None
    if isinstance(old, MatrixMap):
        with unsaid():
            return replace(
                old, demes=kept, matrix=repaired_matrix(old.matrix.copy(), kept, "fix", "the matrix")
            )
    check_parents(left := replace(old, demes=kept))
    return left


def generate_zones(start: PathLike, source: MapSource, path: PathLike) -> None:
    """Write the zones as parts: the sets of cells that belong to the same zones."""
    with about("forecast.zones"):
        zones, grid = read_zones(source, scenario_file.read(start).grid)
    if not zones:
        raise InputError("forecast.zones: no cell of the landscape has a label other than 0; check that map")
    place, member = split_into_parts(list(zones.values()), grid.shape)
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
