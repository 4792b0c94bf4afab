"""From an experiment to its setup: maps read, epochs laid out, the sample chosen and the limits checked."""

from dataclasses import replace
from typing import Any

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.sample import rectangle
from driftlab.maps.grid import Grid
from driftlab.maps.region import habitat_beyond
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, about
from driftlab.runtime.files import PathLike
from driftlab.runtime.readings import say_read
from driftlab.scenario import estimates, isolation, landscapes, richness, scenario_file
from driftlab.scenario.changes import changed
from driftlab.scenario.draws import Draw, at_draw, check_cells, check_extent
from driftlab.scenario.listed import starting_from
from driftlab.scenario.periods import in_steps, protracted
from driftlab.scenario.pool import pool_of
from driftlab.scenario.sampling import sample_of
from driftlab.scenario.scenario_file import Period, Setup
from driftlab.scenario.scenery import Scene, Scenery, needs_scenery, read_land
from driftlab.scenario.specks import check_specks
from driftlab.study.experiment import Experiment
from driftlab.study.keys import BASELINE, LossCase
from driftlab.study.mistakes import validated
from driftlab.study.scenario import Scenario

CUT = "The region cuts through habitat, so a species that is gone from it may live on beyond."


def prepare(experiment: Experiment, backend: Backend = "cpu", loss: LossCase | None = None) -> Setup:
    """With `loss`, the setup of that case of the experiment's loss of habitat.

    With `richness`, its speciation probability is a first guess.
    """
    if loss is not None:
        experiment = experiment.loss_case(loss)
    scenario, scenery = experiment.scenario, None
    grid: Grid | None
    if scenario.kind == "map" and needs_scenery(scenario):
        scenery = Scenery(read_land(scenario, backend))
        scene, grid = scenery.sampled(scenery.land.today, scenario), scenery.land.grid
        if grid.chosen:
            landscapes.warn_of_joined_patches(
                scenery.land.today.layer.values * scenario.density, scenario, grid
            )
    else:
        landscape, grid = landscapes.resolve(scenario, backend)
        scene = Scene(landscape)
    stated = experiment.speciation or [richness.UNSOLVED]
    periods = [Period(scene.landscape, stated, guilds=scene.guilds)]
    for at, epoch in enumerate(experiment.history):
        where, older = "loss.baseline" if loss is not None else f"history.{at}", scene
        with about(where):
            scenario = changed(scenario, epoch.changes(), grid)
            if epoch.changes() and scenery:
                make = scenery.sampled if loss == BASELINE else scenery.ancestral
                older = make(scenery.land.as_in(scenario), scenario)
            elif epoch.changes():
                older = Scene(landscapes.resolve(scenario, backend, grid)[0])
        speciation = periods[-1].speciation
        if epoch.speciation is not None:
            speciation = [epoch.speciation] * len(speciation)
        changes = [(epoch.before, older)]
        if epoch.steps:
            since = experiment.history[at - 1].before if at else 0.0
            changes = in_steps(scene, older, since, epoch.before, epoch.steps)
        fix_ups, scene = (epoch.out_of_deme, epoch.out_of_habitat), older
        periods += [Period(each, speciation, start, *fix_ups, guilds) for start, (each, guilds) in changes]
    setup = Setup(periods, stated, experiment.replicates, experiment.seed, rectangle(0, 0), grid)
    names = scenery.guild_names if scenery else ()
    setup = replace(setup, cell_size=getattr(scenario, "cell_size", None), guild_names=names)
    sampled = experiment
    if loss == BASELINE:
        sampled = experiment.model_copy(update={"scenario": scenario})
        # On the stream that the other cases use for that map, so that chance cancels in their differences.
        setup = replace(setup, periods=periods[1:], first_stream=1)
    if experiment.protracted:
        setup = replace(setup, periods=protracted(setup.periods, experiment.protracted), protracted=True)
    if experiment.pool:
        setup = replace(setup, pool=pool_of(experiment.pool))
    if experiment.sample.lineages:
        try:
            setup = starting_from(setup, experiment.sample)
        except DoesNotFit as error:
            raise InputError(f"{experiment.sample.lineages}: {error} That key goes under `sample`.") from None
        if experiment.community and setup.start and not setup.start.members:
            raise InputError(
                f"{experiment.sample.lineages} was stored with `community: false`; set that here too"
            )
    else:
        setup = replace(setup, sample=sample_of(sampled, setup.landscape, grid, backend))
    return richness.guessed(setup, experiment) if experiment.richness else setup


def generate_scenario(
    settings: Any,
    loss: LossCase | None,
    name: str,
    path: PathLike,
    pause: PathLike | None = None,
    draw: Draw | None = None,
) -> str | None:
    """Write the scenario of an experiment, or of its keys, and return the file's identity.

    `pause` is the file in `sample.lineages`, where an earlier step has written that.
    """
    experiment = at_draw(validated(Experiment, settings), draw)
    with about(name and f"experiment {name}"):
        setup = prepare(experiment, loss=loss)
        check_cells(draw, setup)
        check_extent(draw, setup, experiment)
        if experiment.forecast and loss is None:
            check_specks(setup, experiment.scenario)
        cost = estimates.check(setup, experiment.community, experiment.engine_used())
    attributes = artefacts.provenance(
        "scenario", experiment.simulated(loss), inputs=experiment.simulated_files(loss), seed=experiment.seed
    )
    attributes |= estimates_as_attributes(cost)
    if _is_cut(experiment.scenario, setup):
        attributes["cut_by_region"] = CUT
    return scenario_file.write(setup, path, attributes)


def estimates_as_attributes(cost: estimates.Cost) -> dict[str, Any]:
    return {f"estimated_{key}": np.float64(value) for key, value in cost._asdict().items()}


def _is_cut(scenario: Scenario, setup: Setup) -> bool:
    """Whether `grid.region` leaves out habitat that seeds would reach."""
    if scenario.kind != "map" or not (scenario.grid and scenario.grid.region and setup.grid):
        return False
    assert isinstance(setup.landscape, KernelMap)
    reach = isolation.widest_gap(setup.landscape, min(setup.periods[-1].speciation))
    # A fat tail reaches any distance, and all that lies within it would have to be read.
    metres = max(min(reach, max(setup.grid.shape) / 4), 2) * setup.grid.middle_size
    beyond = habitat_beyond(scenario.habitat, scenario.grid, setup.grid, metres) * scenario.density
    if beyond < 1:
        return False
    say_read("grid.region", "it cuts through habitat, so extinctions are local; left out: all beyond it")
    return True
