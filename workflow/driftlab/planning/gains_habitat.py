"""What a plan's baseline leaves of each place by the horizon, and what its unit would."""

import math
from dataclasses import dataclass

import numpy as np

from driftkernels.planning.land import Edges
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike
from driftlab.scenario.changes import changed
from driftlab.scenario.clearing_file import chance_gone
from driftlab.scenario.habitat import Cells, Land
from driftlab.study.clearing import calendar_year, spells
from driftlab.study.forecast import Forecast
from driftlab.study.moments import Moment, moments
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
    delay: float  # generations until the habitat is lost, on average
    scenario: MapScenario  # at the horizon
    clump: float | None  # with `clearing`: within so many cells, places share some of their luck


def outlook_of(land: Land, forecast: Forecast, name: str, clearing: PathLike | None) -> Outlook:
    """A history of changes is taken as one change, which leaves the lineages that they all would."""
    plan, horizon, stages = (
        forecast.plans[name],
        forecast.horizon_of(name),
        forecast.stages()[forecast.baseline],
    )
    maps, scenarios = land.through(stages), [land.scenario]
    for stage in stages:
        scenarios.append(changed(scenarios[-1], stage.changes(), land.grid))
    whole = wanted = land.habitat(plan.habitat) if plan.habitat else land.today
    for each in dict.fromkeys(maps):
        whole = each.plus(whole)
    maps, wanted = [each.on(whole.cells) for each in maps], wanted.on(whole.cells)
    known = {Moment(0.0, 0)[1:]: 0.0}
    for moment in moments(forecast, forecast.baseline):
        if moment.at <= horizon:
            known.setdefault(moment[1:], moment.at)
    times = list(known.values())

    def at(stage: int, share: float, field: str = "individuals") -> np.ndarray:
        new = getattr(maps[stage], field)
        return new if share == 1 else share * new + (1 - share) * getattr(maps[stage - 1], field)

    hectares = np.array([at(*each, "hectares").sum() for each in known])
    delay = 0.0 if plan.habitat else _mean_time_of_loss(forecast, times, hectares, horizon)
    # The last stage also decides how many there are to begin with, which counts as one more generation.
    spans = np.maximum(np.diff(np.maximum([*times, horizon + 1], delay)), 1e-15)
    today, inverses = maps[0].individuals, np.zeros((2, len(whole.places)))
    for (stage, share), time, span in zip(known, times, spans, strict=True):
        now, density = at(stage, share), scenarios[stage].density
        if not time:
            seeding = np.minimum(today, np.maximum(now, wanted.individuals)) > 0
        with np.errstate(divide="ignore"):
            inverses += span / density / np.array([now, np.maximum(now, wanted.individuals)])
    last = np.array([now, np.maximum(now, wanted.individuals)])
    # Habitat that is new has the lineages of its settlers.
    individuals, standing = (
        np.where(today > 0, np.round(spans.sum() / inverses, 9), density * last),
        (last > 0).astype(float),
    )
    clump = None
    if clearing:
        left = 1 - chance_gone(clearing, calendar_year(forecast, horizon)).ravel()[whole.places]
        for each, kept in (individuals, density * wanted.individuals), (standing, wanted.individuals > 0):
            each[1] = left * each[1] + (1 - left) * kept
            each[0] *= left
        with artefacts.open_lazily(clearing, "clearing") as dataset:
            clump = float(dataset["clump"].max())
    return Outlook(
        whole.cells,
        maps[0].degraded() * land.scenario.density,
        individuals.T,
        standing.T,
        seeding,
        maps[stage].beyond,
        delay,
        scenarios[stage],
        clump,
    )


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
