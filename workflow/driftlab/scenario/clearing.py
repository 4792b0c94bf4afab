"""The step that turns a future's `clearing` into a map of risk for each spell, and draws from them."""

import itertools
import pickle

import numpy as np
import xarray as xr
from scipy import ndimage

from driftlab.maps.own_cells import spacing
from driftlab.maps.raster import first_cells
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, about, log
from driftlab.runtime.files import PathLike
from driftlab.runtime.memory import require_memory
from driftlab.scenario import clearing_file, clearing_risk, scenario_file
from driftlab.scenario.clearing_draws import Places
from driftlab.scenario.draws import Draw, at_draw
from driftlab.scenario.habitat import Habitat, Land
from driftlab.study.clearing import Clearing, PastLoss, calendar_year, spells
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import Forecast
from driftlab.study.maps import MapSource
from driftlab.study.scenario import MapScenario, input_files

BYTES_PER_CELL = 80  # of the fine grid
STRICTLY = 1e6  # a power of the risk at which the highest goes first
SLIVERS = 0.01  # the share of a past that may overlap today's habitat, as two maps' cells never quite agree


def generate_clearing(
    start: PathLike, experiment: Experiment, future: str, path: PathLike, draw: Draw | None = None
) -> None:
    experiment = at_draw(experiment, draw)
    grid, forecast = scenario_file.read(start).grid, experiment.forecast
    assert forecast and isinstance(experiment.scenario, MapScenario) and grid
    land, stages = Land(experiment.scenario, grid), forecast.stages()[future]
    require_memory(
        BYTES_PER_CELL * land.fine.cells, "placing the clearing", "crop the map with `grid.region`"
    )
    with about(f"forecast.futures.{future}.clearing"):
        dataset = _spells(land, forecast, future)
    settings = experiment.simulated() | {"future": [stage.model_dump() for stage in stages]}
    attributes = artefacts.provenance("clearing", settings, inputs=input_files(stages), seed=experiment.seed)
    clearing_file.write(dataset, land.fine, experiment.replicates, path, attributes | {"future": future})


def _spells(land: Land, forecast: Forecast, future: str) -> xr.Dataset:
    """A stage that changes the habitat starts a new spell, even if the clearing stays as it is."""
    stages, found = forecast.stages()[future], []
    habitats = list(land.habitats(stages))
    changes = [calendar_year(forecast, stage.at) for stage in stages if stage.habitat]
    risks = {}  # learning takes seconds, and a later stage often changes only the rate
    for spell in spells(forecast, future):
        cuts = [spell.start, *(year for year in changes if spell.start < year < spell.end), spell.end]
        for start, end in itertools.pairwise(cuts):
            habitat = habitats[sum(calendar_year(forecast, stage.at) <= start for stage in stages) - 1]
            if (key := (habitat, pickle.dumps(spell.clearing.risk))) not in risks:
                risks[key] = _risk(land, habitat, spell.clearing)
            risk, power, clump = risks[key]
            hectares = np.zeros(land.fine.shape, np.float32)
            hectares.flat[habitat.places] = habitat.hectares
            exposed = hectares > 0
            if spell.clearing.spare:
                exposed &= land.read(spell.clearing.spare, "mask") < 1e-6
            maps = {"hectares": hectares, "risk": np.where(exposed, risk, 0).astype(np.float32)}
            numbers = {"start": start, "end": end, "rate": spell.clearing.hectares_a_year}
            numbers |= {"power": power, "clump": clump}
            found.append(xr.Dataset({name: (("y", "x"), each) for name, each in maps.items()} | numbers))
    return xr.concat(found, "spell")


def _risk(land: Land, habitat: Habitat, clearing: Clearing) -> tuple[np.ndarray | float, float, float]:
    """The map, the power to which the draws raise it, and the size of their clumps in cells."""
    if isinstance(clearing.risk, PastLoss):
        return _learnt(land, habitat, clearing.risk.past)
    if not isinstance(clearing.risk, str):
        risk = land.read(clearing.risk, "risk").astype(float)
        if not (highest := risk.ravel()[habitat.places].max()):
            raise InputError(
                "its map of `risk` has 0 or no data in all of the habitat, so nothing could be cleared; give "
                "chances above 0 where habitat may go"
            )
        return np.minimum(risk / highest, 1), 1.0, 1.0
    if clearing.risk == "random" or (mask := habitat.mask()).all():  # the map's border is no edge
        return 1.0, 1.0, 1.0
    sides = np.median(spacing(land.fine), axis=1)[::-1]
    return 1 / np.maximum(ndimage.distance_transform_edt(mask, sides / sides.min()), 1), STRICTLY, 1.0


def _learnt(land: Land, habitat: Habitat, past: MapSource) -> tuple[np.ndarray, float, float]:
    today = land.today
    standing = today.mask().astype(np.float32)
    standing.flat[today.places] = today.hectares / land.hectares(today.places)
    is_cover = getattr(past, "values", None) in ("cover", "percent")
    lost = np.minimum(land.read(past, "within" if is_cover else "mask"), 1).astype(np.float32)
    overlap = np.maximum(lost + standing - 1, 0)
    if (share := overlap.sum() / max(lost.sum(), 1e-9)) > SLIVERS:
        cells = first_cells(overlap > overlap.max() / 2)
        raise InputError(
            f"{share:.0%} of `risk.past` overlaps today's habitat, in {cells}. It should mark only habitat "
            "that was lost: choose those `classes`, or give an older map `without` today's"
        )
    if share > 1e-5:
        log.warning("%.2g%% of `risk.past` overlaps today's habitat, and is left out", 100 * share)
    if not (lost := lost - overlap).any():
        raise InputError("`risk.past` marks no loss on the habitat map, so there is nothing to learn from")
    places = Places.of(today.mask() | habitat.mask())
    learnt = clearing_risk.learn(standing, lost, places)
    log.info(
        "In windows of %s cells, the risk weighs open land by %s, and past loss by %s. Clumps span %g cells",
        clearing_risk.WINDOWS.tolist(),
        *learnt.weights.T.tolist(),
        learnt.clump,
    )
    return places.as_map(np.maximum(learnt.risk / learnt.risk.max(), 1e-30)), 1.0, learnt.clump
