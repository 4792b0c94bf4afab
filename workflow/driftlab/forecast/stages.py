"""The step that reads a future's maps into a landscape for each stage."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftlab.forecast.inputs import after_the_loss
from driftlab.maps.layers import read_layer
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.scenario import landscapes, scenario_file
from driftlab.scenario.changes import changed, with_gaps_filled
from driftlab.scenario.draws import Draw, at_draw
from driftlab.scenario.periods import in_steps
from driftlab.scenario.sampling import candidates_of
from driftlab.scenario.scenario_file import Period
from driftlab.scenario.specks import check_specks
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Stage
from driftlab.study.scenario import input_files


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
    assert experiment.forecast
    stages = experiment.forecast.stages()[future] if draw else stages
    setup, scenario = scenario_file.read(start), experiment.scenario
    check_specks(setup, scenario)
    landscape, speciation, where = setup.landscape, setup.future_speciation, f"forecast.futures.{future}"
    settings = experiment.simulated() | {"future": [stage.model_dump() for stage in stages]}
    files, since, gaps = iter(paths), 0.0, None
    maps = [scenario.habitat] if scenario.kind == "map" else []  # those that make up the habitat
    habitat = None
    for stage in stages:
        gaps = stage.gaps or gaps
        try:
            scenario = changed(scenario, stage.changes(), setup.grid)
            if not stage.changes():
                last = landscape
            elif scenario.kind == "map":
                assert isinstance(landscape, KernelMap | MatrixMap)
                if stage.habitat or not habitat:
                    habitat = read_layer(scenario.habitat, "habitat", setup.grid, "cpu", scenario.grid)
                    habitat = replace(habitat, name=f"{habitat.name} in the future {future!r}")
                if stage.habitat:
                    habitat, maps = with_gaps_filled(habitat, scenario, maps, landscape.demes, gaps)
                last = landscapes.on_habitat(scenario, habitat, "cpu")
            else:
                last = landscapes.resolve(scenario)[0]
            changes = (
                in_steps(landscape, last, since, stage.at, stage.steps) if stage.steps else [(stage.at, last)]
            )
            for old, new in itertools.pairwise([landscape, *(each for _, each in changes)]):
                after_the_loss(old, new)  # to refuse now what could not be simulated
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
