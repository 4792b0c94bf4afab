"""What a plan's baseline leaves of each place by the horizon, and what its unit would."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from driftkernels.planning.land import Edges
from driftlab.maps.layers import read_layer
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario.changes import changed
from driftlab.scenario.clearing_file import chance_gone
from driftlab.scenario.habitat import Cells, Land
from driftlab.study.clearing import calendar_year, spells
from driftlab.study.forecast import Forecast
from driftlab.study.moments import Moment, moment_at, moments
from driftlab.study.plans import density_undone
from driftlab.study.scenario import MapScenario


@dataclass(frozen=True, eq=False)
class Outlook:
    """Arrays are by place. Those with two columns are without the place's unit, and with it."""

    cells: Cells
    today: np.ndarray  # individuals, after edge effects
    individuals: np.ndarray  # on average, before edge effects
    standing: np.ndarray  # the chance of being habitat at the horizon
    seeding: np.ndarray  # whether it can seed new habitat at the start
    beyond: np.ndarray  # the places outside the region that have habitat
    horizon: float
    turnover: np.ndarray  # on the scenario's grid, at the horizon and away from edges
    delay: float  # generations until the habitat is lost, on average
    scenario: MapScenario  # at the horizon
    clump: float | None  # with `clearing`: within so many cells, places share some of their luck


def outlook_of(land: Land, forecast: Forecast, name: str, clearing: PathLike | None) -> Outlook:
    """A series of changes is taken as one change, which leaves the lineages that they all would."""
    plan, horizon = forecast.plans[name], forecast.horizon_of(name)
    stages = forecast.stages()[forecast.baseline]
    maps, scenarios = land.through(stages), [land.scenario]
    for stage in stages:
        scenarios.append(changed(scenarios[-1], stage.changes(), land.grid))
    whole = planned = land.habitat(plan.habitat) if plan.habitat else land.today
    for habitat in dict.fromkeys(maps):
        whole = habitat.plus(whole)
    maps, wanted = [habitat.on(whole.cells) for habitat in maps], planned.on(whole.cells).individuals
    changes, today = _changes(forecast, horizon), maps[0].individuals
    times, by_stage = [each.at for each in changes], [habitat.individuals for habitat in maps]
    hectares = np.array([_then([habitat.hectares.sum() for habitat in maps], each) for each in changes])
    delay = 0.0 if plan.habitat else _mean_time_of_loss(forecast, times, hectares, horizon)
    undone = density_undone(plan, land.scenario.density, stages)

    def both(moment: Moment) -> np.ndarray:
        """The individuals without a place's unit, and with it."""
        baseline, kept = _then(by_stage, moment), undone[moment.stages] * wanted
        return scenarios[moment.stages].density * np.array([baseline, np.maximum(baseline, kept)])

    # Lineages merge at the inverse of the individuals, so their harmonic mean counts. The last stage also
    # decides how many lineages there are to begin with, which is as one more generation.
    spans = np.maximum(np.diff(np.maximum([*times, horizon + 1], delay)), 1e-15)
    with np.errstate(divide="ignore"):
        mean = spans.sum() / sum(span / both(moment) for span, moment in zip(spans, changes, strict=True))
    last, scenario = both(changes[-1]), scenarios[changes[-1].stages]
    # Habitat that is new has the lineages of its settlers.
    individuals, standing = np.where(today > 0, np.round(mean, 9), last), (last > 0).astype(float)
    clump = None
    if clearing:
        left = 1 - chance_gone(clearing, calendar_year(forecast, horizon)).ravel()[whole.places]
        density = scenario.density * undone[changes[-1].stages]
        for rows, kept in (individuals, density * wanted), (standing, wanted > 0):
            rows[1] = left * rows[1] + (1 - left) * kept
            rows[0] *= left
        with artefacts.open_lazily(clearing, "clearing") as dataset:
            clump = float(dataset["clump"].max())
    rates = scenario.turnover
    turnover = rates if isinstance(rates, float) else read_layer(rates, "turnover", land.grid).values
    return Outlook(
        cells=whole.cells,
        today=maps[0].degraded() * land.scenario.density,
        individuals=individuals.T,
        standing=standing.T,
        seeding=(today > 0) & (both(moment_at(changes, 0))[1] > 0),
        beyond=maps[changes[-1].stages].beyond,
        horizon=horizon,
        turnover=np.full(land.grid.shape, turnover, float),
        delay=delay,
        scenario=scenario,
        clump=clump,
    )


def _changes(forecast: Forecast, horizon: float) -> list[Moment]:
    """The start, and each moment until the horizon at which the baseline's stages change its maps."""
    found = [Moment(0.0, 0)]
    for moment in moments(forecast, forecast.baseline):
        if moment.at <= horizon and (moment.stages, moment.share) != (found[-1].stages, found[-1].share):
            found.append(moment)
    return found


def _then(by_stage: Sequence[Any], moment: Moment) -> Any:
    """From today's value and that after each stage, the value at a moment."""
    if moment.share == 1:
        return by_stage[moment.stages]
    return moment.share * by_stage[moment.stages] + (1 - moment.share) * by_stage[moment.stages - 1]


def _mean_time_of_loss(forecast: Forecast, times: list[float], hectares: np.ndarray, horizon: float) -> float:
    """From the baseline's area after each of its changes, and its clearing."""
    when, lost = times[1:], np.maximum(-np.diff(hectares), 0).tolist()
    for spell in spells(forecast, forecast.baseline):
        assert forecast.generation_years
        if (years := min(spell.end, calendar_year(forecast, horizon)) - spell.start) > 0:
            start = forecast.stages()[forecast.baseline][spell.stage].at
            when.append(start + years / 2 / forecast.generation_years)
            lost.append(min(years * spell.clearing.hectares_a_year, hectares[0]))
    return float(np.average(when, weights=lost)) if any(lost) else 0.0


def edges_of(land: Land, outlook: Outlook) -> Edges | None:
    """On a grid in degrees, the edge is as many cells deep everywhere as in the middle of the habitat."""
    if not (effect := land.scenario.edge_effect):
        return None
    places, (height, width) = outlook.cells.places, land.fine.shape
    reach = land.edge_zone.reach[places[len(places) // 2] // width]
    steps = [
        (down, across)
        for down in range(1 - len(reach), len(reach))
        for across in range(-reach[abs(down)], reach[abs(down)] + 1)
        if down or across
    ]
    chances = outlook.standing
    if outlook.clump and outlook.clump > 1:  # the places around are then as if fewer, each on its own
        chances = chances ** min(1, (1 + math.sqrt(len(steps)) / outlook.clump) ** 2 / max(len(steps), 1))
    standing = np.zeros((height * width, 2), np.float32)
    standing[places], standing[outlook.beyond] = chances, 1
    return Edges(
        np.array(steps).reshape(-1, 2), standing.reshape(height, width, 2), effect.density, effect.turnover
    )
