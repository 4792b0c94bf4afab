"""The step that makes a future's landscapes: from its maps, its clearing, and the land that a plan keeps."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftlab.forecast.inputs import after_the_loss
from driftlab.maps.grid import Grid
from driftlab.maps.layers import read_layer
from driftlab.runtime import artefacts
from driftlab.runtime.errors import about
from driftlab.runtime.files import PathLike
from driftlab.scenario import landscapes, scenario_file
from driftlab.scenario.changes import changed, with_gaps_filled
from driftlab.scenario.clearing_file import gone_by
from driftlab.scenario.draws import Draw, at_draw
from driftlab.scenario.habitat import Habitat, Land
from driftlab.scenario.periods import between, check_habitat, check_steps
from driftlab.scenario.sampling import candidates_of
from driftlab.scenario.scenario_file import Period, Setup
from driftlab.scenario.scenery import Scene, Scenery, needs_scenery
from driftlab.scenario.specks import check_specks
from driftlab.scenario.variation import difference, with_differences
from driftlab.study.clearing import calendar_year
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Stage
from driftlab.study.moments import Moment, moments
from driftlab.study.plans import LandPlan, density_undone
from driftlab.study.scenario import Scenario, input_files


def generate_stages(
    start: PathLike,
    experiment: Experiment,
    future: str,
    paths: Sequence[PathLike],
    draw: Draw | None = None,
    clearing: PathLike | None = None,
    land: Sequence[PathLike] = (),
) -> None:
    """A scenario file for each of the future's moments. Its one period starts then.

    For a plan, `clearing` is the baseline's, and `land` has the files of the units and of the chosen ones.
    """
    experiment, setup = at_draw(experiment, draw), scenario_file.read(start)
    check_specks(setup, experiment.scenario)
    assert experiment.forecast
    with about(f"forecast.{'plans' if experiment.forecast.plan_of(future) else 'futures'}.{future}"):
        future_maps = FutureMaps(setup, experiment, future, clearing, land)
        periods = future_maps.periods()
    stages = future_maps.stages
    settings = experiment.simulated() | {"future": [stage.model_dump() for stage in stages]}
    attributes = artefacts.provenance("scenario", settings, inputs=input_files(stages), seed=setup.seed)
    for period, path in zip(periods, paths, strict=True):
        sample = candidates_of(experiment, period.landscape, setup.grid, "cpu")
        scenario_file.write(replace(setup, periods=[period], sample=sample), path, attributes)


class FutureMaps:
    """Its lists are by the number of stages that have begun, so they start with today."""

    def __init__(
        self,
        setup: Setup,
        experiment: Experiment,
        future: str,
        clearing: PathLike | None,
        land: Sequence[PathLike],
    ) -> None:
        forecast = experiment.forecast
        assert forecast
        self.setup, self.forecast, self.clearing = setup, forecast, clearing
        self.stages, self.moments = forecast.stages()[forecast.followed_by(future)], moments(forecast, future)
        self.scenarios, self.scenery = [today := experiment.scenario], None
        for stage in self.stages:
            last, changes = self.scenarios[-1], stage.changes()
            self.scenarios.append(changed(last, changes, setup.grid) if changes else last)
        if steps := sum(stage.steps or 0 for stage in self.stages):
            check_steps(Scene(setup.landscape), steps)
        if not (clearing or land or needs_scenery(today)):
            self.scenes = list(map(Scene, _landscapes(setup, self.scenarios, self.stages, future)))
            return
        assert today.kind == "map" and setup.grid
        self.scenery = Scenery(Land(today, setup.grid), setup.guild_names)
        self.habitats, self.kept = self.scenery.land.through(self.stages), None
        if plan := forecast.plan_of(future):
            kept = _kept(self.scenery.land, forecast.plans[plan], *land)
            self.undone = density_undone(forecast.plans[plan], today.density, self.stages)
            # Both are listed by the same places once, and not for each map.
            cells = {each: each.plus(kept).cells for each in set(self.habitats)}
            self.kept = [kept.on(cells[each]) for each in self.habitats]
            self.habitats = [each.on(cells[each]) for each in self.habitats]

    def periods(self) -> list[Period]:
        """One for each moment: the first replicate's, with how each other differs from it."""
        firsts, seen = [], []
        for moment, gone in self._cleared(0):
            firsts.append(self._period(moment, gone))
            seen.append(_packed(gone))
        for old, new in itertools.pairwise([self.setup.landscape, *(each.landscape for each in firsts)]):
            if not (self.clearing and isinstance(new, KernelMap) and not new.demes.any()):
                after_the_loss(old, new)  # to refuse now what could not be simulated
        if not self.clearing:
            return firsts
        differences = [[difference(first, first)] for first in firsts]
        for replicate in range(1, self.setup.replicates):
            for at, (moment, gone) in enumerate(self._cleared(replicate)):
                found, same = differences[at], _packed(gone) == seen[at]
                found.append(found[0] if same else difference(firsts[at], self._period(moment, gone)))
        return list(map(with_differences, firsts, differences))

    def _cleared(self, replicate: int) -> Iterator[tuple[Moment, np.ndarray | None]]:
        """Each moment, and what the future's clearing has taken by then."""
        if not self.clearing:
            return ((moment, None) for moment in self.moments)
        years = [calendar_year(self.forecast, moment.at) for moment in self.moments]
        return zip(self.moments, gone_by(self.clearing, replicate, years), strict=True)

    def _period(self, moment: Moment, gone: np.ndarray | None) -> Period:
        scene, begun = self._scene(moment.stages, gone), self.stages[: moment.stages]
        if moment.share < 1:
            scene = between(self._scene(moment.stages - 1, gone), scene, moment.share)
            if not self.clearing:
                check_habitat(scene)
        speciation, stage = self.setup.future_speciation, begun[-1] if begun else Stage()
        if stated := [each.speciation for each in begun if each.speciation is not None]:
            speciation = stated[-1:] * len(speciation)
        fix_ups = stage.out_of_deme, stage.out_of_habitat
        return Period(scene.landscape, speciation, moment.at, *fix_ups, scene.guilds)

    def _scene(self, stages: int, gone: np.ndarray | None) -> Scene:
        if not self.scenery:
            return self.scenes[stages]
        habitat = self.habitats[stages] if gone is None else self.habitats[stages].cleared(gone)
        if self.kept:
            habitat = habitat.plus(self.kept[stages].times(self.undone[stages]))
        scenario = self.scenarios[stages]
        assert scenario.kind == "map"
        return self.scenery.period(habitat, scenario)


def _packed(gone: np.ndarray | None) -> bytes:
    return b"" if gone is None else np.packbits(gone).tobytes()


def _kept(land: Land, plan: LandPlan, units: PathLike, chosen: PathLike) -> Habitat:
    """The habitat that the chosen units have, whatever the baseline does."""
    taken = np.append(artefacts.read(chosen, "chosen")["chosen"].values > 0, False)  # the last is for unit -1
    habitat = land.habitat(plan.habitat) if plan.habitat else land.today
    dataset, (rows, columns) = artefacts.read(units, "units"), np.divmod(habitat.places, land.fine.shape[1])
    unit = dataset["place"].values
    if unit.shape != land.fine.shape:  # another draw's edges reach further beyond the region
        left, top = np.round(Grid.of(dataset).to_cells(*land.fine.to_map(0, 0))).astype(int)
        rows, columns = rows + top, columns + left
    return habitat.cleared(~taken[unit[rows, columns]])


def _landscapes(setup: Setup, scenarios: Sequence[Scenario], stages: Sequence[Stage], future: str) -> list:
    """Today's and each stage's, where nothing needs the habitat map's own cells."""
    found, habitat, gaps = [setup.landscape], None, None
    maps = [scenarios[0].habitat] if scenarios[0].kind == "map" else []  # those that make up the habitat
    for stage, scenario in zip(stages, scenarios[1:], strict=True):
        landscape, gaps = found[-1], stage.gaps or gaps
        if stage.changes() and scenario.kind == "map":
            assert isinstance(landscape, KernelMap | MatrixMap)
            if stage.habitat or not habitat:
                habitat = read_layer(scenario.habitat, "habitat", setup.grid, "cpu", scenario.grid)
                habitat = replace(habitat, name=f"{habitat.name} in the future {future!r}")
            if stage.habitat:
                habitat, maps = with_gaps_filled(habitat, scenario, maps, landscape.demes, gaps)
            landscape = landscapes.on_habitat(scenario, habitat, "cpu")
        elif stage.changes():
            landscape = landscapes.resolve(scenario)[0]
        found.append(landscape)
    return found
