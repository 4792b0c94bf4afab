"""An experiment's methods, as a paragraph for a paper."""

import json
from collections.abc import Iterator, Mapping, Sequence

import xarray as xr

from driftlab.figures import settings
from driftlab.figures.error_bars import ErrorBars
from driftlab.fit.wording import in_metres
from driftlab.maps.grid import Grid
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.report import land_methods, references, values
from driftlab.report.values import Keys
from driftlab.simulation.replicates import drawn_keys
from driftlab.study.experiment import Experiment
from driftlab.study.fit import SOLVED
from driftlab.study.forecast import Stage
from driftlab.study.names import counted, length, listing, name_of, number

MOST_LISTED = 8  # of a key's values, or of futures
ORIGINS = ("history", "protracted", "pool")
STATED = {
    "individuals": "number of individuals",
    "local": "size of the local community",
    "metacommunity": "size of the metacommunity",
    "migration": "migration probability",
    "deme": "number of individuals in a cell",
    "per_hectare": "number of individuals per hectare",
    "coverage": "share of cells that were habitat",
    "scale": "frequency of the noise, in waves per cell,",
    "density": "factor from the map's values to individuals",
    "turnover": "death rate per generation",
    "reproduction": "relative fecundity",
    "outside": "number of individuals in a cell beyond the map",
}
EDGES = {
    "closed": "No individuals came from beyond the map.",
    "wrap": "The map's opposite edges were joined.",
    "infinite": "Habitat continued without end beyond the map.",
    "tile": "The map was repeated without end.",
}


def paragraph(
    points: Sequence[Experiment],
    results: Mapping[str, xr.Dataset],
    bars: ErrorBars,
    grids: Sequence[Grid] = (),
) -> str:
    """Only what holds at every point of a sweep is stated, and then what was swept."""
    fit, summary = results.get("fit"), results.get("summary")
    free = [] if summary is None else [*drawn_keys(summary), *settings.keys_of(summary)[1:]]
    free += list(points[0].fit.parameters) if points[0].fit else []
    cells = set(map(_cells, grids))
    own_cells = cells.pop() if len(cells) == 1 else ""
    has_metres = all(grid.known_areas is not None for grid in grids)
    first, *others = (list(sentences(point, free, own_cells, has_metres)) for point in points)
    common = set(first).intersection(*others)
    version = json.loads(next(iter(results.values())).attrs["package_versions"])["driftlab"]
    said = [
        f"We simulated a neutral community ({references.HUBBELL}) with driftlab {version}. Each individual "
        "that died was replaced by the offspring of another or, with probability ν, by a new species.",
        *(each for each in first if each in common),
    ]
    if fit is not None:
        said.append(_fit(points[0], fit))
    elif summary is not None:
        said += _replicates(points[0], summary, bars)
    return " ".join(said)


def sentences(
    experiment: Experiment, free: Sequence[str], own_cells: str = "", has_metres: bool = True
) -> Iterator[str]:
    """The keys that are `free` were swept, fitted or drawn, so they have no one value.

    `own_cells` describes the map's cells, for a study that does not state their size.
    """
    keys = experiment.model_dump()
    fixed = {
        key: value
        for key, value in keys["scenario"].items()
        if key in ("kind", "edges") or f"scenario.{key}" not in free
    }
    if isinstance(habitat := fixed.get("habitat"), dict):
        varied = {key.split(".")[2] for key in free if key.startswith("scenario.habitat.")}
        fixed["habitat"] = {key: value for key, value in habitat.items() if key not in varied}
    yield from _landscape(fixed, own_cells)
    yield from land_methods.edges_and_types(fixed, "m" if has_metres else "cells")
    if kernel := fixed.get("dispersal"):
        free_kernel = any(key.startswith("scenario.dispersal.") for key in free)
        yield f"Dispersal followed {values.dispersal(kernel, free_kernel)}."
    if experiment.richness:
        target = "each number of" if "target_richness" in free else f"a mean of {number(experiment.richness)}"
        yield f"We solved for the ν that gives {target} species, in trial simulations."
    elif "speciation" not in free:
        yield f"We set ν to {_listed([number(each) for each in experiment.speciation])}."
    yield from _origins(keys | {section: [] for key in free if (section := key.partition(".")[0]) in ORIGINS})
    yield f"We traced the lineages of {_sample(keys['sample'])} back in time ({references.COALESCENCE}), " + (
        "with driftlab's approximate multiscale algorithm, which merges cells as lineages age and, where "
        "cells are large, follows counts in place of individuals."
        if experiment.has_ladder()
        else "with an exact sequential algorithm."
        if experiment.engine == "sequential"
        else f"exactly and each on its own ({references.INDEPENDENT}; {references.LOOKDOWN})."
    )
    if not (experiment.history or experiment.sample.lineages):
        yield "This gives the community at equilibrium."
    if experiment.observed and not experiment.fit:
        yield (
            f"We compared it with the census {values.file_names(experiment.observed.file)} by abundances and "
            "spatial patterns."
        )
    if experiment.forecast:
        yield from _forecast(experiment, has_metres)
    if loss := keys["loss"]:
        yield (
            f"For the net loss, the community was at equilibrium on {values.a_map(loss['baseline'])}, the "
            "habitat then changed at once, and richness at each later time came from a simulation of its own."
        )


def _cells(grid: Grid) -> str:
    if size := grid.square_size:
        return f"Cells were {length(size)} wide."
    if (areas := grid.known_areas) is not None:
        hectares = number(areas.mean() / SQUARE_METRES_PER_HECTARE, 3)
        return f"Cells were the map's own, of {hectares} ha on average."
    return ""


def _landscape(scenario: Keys, own_cells: str) -> Iterator[str]:
    kind, area = scenario["kind"], scenario.get("area")
    yield {
        "non_spatial": "The community was well mixed.",
        "spatially_implicit": "A local community took immigrants from a metacommunity, where species arose.",
        "infinite": "The landscape was uniform and had no edge.",
        "noise": "The landscape was patchy, generated from gradient noise, and had no edge.",
        "map": f"The habitat was {values.a_map(scenario.get('habitat', 'given by a map'))}.",
        "own": f"The landscape was that of {values.file_names(scenario.get('file', ''))}.",
    }[kind]
    grid = scenario.get("grid") or {}
    if isinstance(region := grid.get("region"), list):
        west, south, east, north = map(number, region)
        yield f"It was cut to longitudes {west}° to {east}° and latitudes {south}° to {north}°."
    elif region:
        yield f"It was cut to {values.a_map(region)}."
    if grid.get("buffer"):
        yield f"That region was widened by {length(grid['buffer'])}."
    if size := scenario.get("cell_size") or grid.get("cell_size"):
        yield f"Cells were {length(size)} wide."
    elif own_cells:
        yield own_cells
    plain = {"density": 1, "turnover": 1} | (
        {"deme": scenario.get("deme")} if scenario.get("per_hectare") else {}
    )
    for key in STATED:
        if scenario.get(key) not in (None, plain.get(key)):
            yield f"The {STATED[key]} was {values.in_words(scenario[key])}."
    if scenario.get("smallest_patch"):
        yield f"Patches of fewer than {scenario['smallest_patch']:,} individuals were left out."
    if kind == "map":
        yield EDGES[scenario["edges"]]
    if area and "radius" in area:
        yield f"We sampled a circle with a radius of {counted(area['radius'], 'cell')}."
    elif area:
        yield f"We sampled {area['width']:,} × {area['height']:,} cells."


def _origins(keys: Keys) -> Iterator[str]:
    for epoch in keys["history"]:
        time = counted(epoch["before"], "generation")
        yield f"Until {time} ago, conditions differed ({values.changes(epoch)})."
    if ages := keys["protracted"]:
        most = f" and at most {number(ages['max_age'])}" if ages["max_age"] else ""
        yield (
            f"Speciation was protracted ({references.PROTRACTED}): species were at least "
            f"{number(ages['min_age'])}{most} generations old."
        )
    if pool := keys["pool"]:
        source = (
            f"the species of {values.file_names(pool['file'])}"
            if pool["file"]
            else f"a neutral pool of {pool['individuals']:,} individuals (ν {number(pool['speciation'])})"
        )
        yield f"In place of new species, immigrants were drawn from {source}."


def _sample(sample: Keys) -> str:
    if sample["lineages"]:
        return f"the individuals in {values.file_names(sample['lineages'])}"
    share = sample["fraction"]
    who = "all individuals" if share == 1 else f"a share of the individuals ({values.in_words(share)})"
    return who + (f" within {values.a_map(sample['mask'])}" if sample["mask"] else "")


def _forecast(experiment: Experiment, has_metres: bool) -> Iterator[str]:
    assert experiment.forecast
    forecast = experiment.forecast
    where = " in the sampled area" if experiment.samples_a_part() else ""
    yield (
        "Each replicate's community was followed on through an unchanged landscape"
        + (" and through every future" if forecast.names()[1:] else "")
        + f", and we counted its species{where} after "
        f"{_listed([number(time) for time in forecast.after])} generations."
    )
    if experiment.protracted and not experiment.pool:
        yield "A starting species survived while any descendant lived, and no new one was counted."
    if forecast.generation_years:
        yield f"A generation was taken to last {counted(forecast.generation_years, 'year')}."
    if forecast.start_year is not None:
        yield f"The start stood for the year {forecast.start_year:.10g}."
    for name in list(forecast.futures)[:MOST_LISTED]:
        yield from _future(name, forecast.stages()[name], "ha" if has_metres else "cells")
    if len(forecast.futures) > MOST_LISTED:
        yield f"There were {len(forecast.futures)} futures in all."
    if any(stage.clearing for name in forecast.futures for stage in forecast.stages()[name]):
        yield "Each replicate drew its own clearing."
    for name, plan in list(forecast.plans.items())[:MOST_LISTED]:
        unit = "m" if has_metres else "cells"
        yield from land_methods.plan(name, plan.model_dump(), forecast.horizon_of(name), unit)
    if forecast.plans:
        yield land_methods.SCORING
    if forecast.names()[1:]:
        yield "Excess extinctions are those beyond the unchanged landscape's, paired by replicate."


def _future(name: str, stages: Sequence[Stage], area: str) -> Iterator[str]:
    sudden = [each for each in stages if each.changes() or each.speciation is not None or not each.clearing]
    if sudden:
        steps = (f"{_when(stage)} ({values.changes(stage.model_dump())})" for stage in sudden)
        yield f"In “{name}”, conditions changed {listing(steps)}."
    for stage in stages:
        if stage.clearing:
            clause = land_methods.clearing(stage.clearing.model_dump(), area)
            yield f"In “{name}”, starting {_when(stage)}, {clause}."


def _when(stage: Stage) -> str:
    if stage.year is not None:
        return f"in {stage.year:.10g}"
    return f"after {counted(stage.at, 'generation')}" if stage.at else "at once"


def _fit(experiment: Experiment, fit: xr.Dataset) -> str:
    assert experiment.observed
    keys = [in_metres(fit).isel(key=at) for at in range(fit.sizes["key"])]
    priors = listing(
        f"the {name_of(one['key'].item())} ({number(one['prior_low'].item())} to "
        + f"{number(one['prior_high'].item())} {one['units'].item()}".strip()
        + ")"
        for one in keys
    )
    return (
        f"We fitted {priors}, with log-uniform priors over those ranges, to the census "
        f"{values.file_names(experiment.observed.file)}. The fit used a synthetic likelihood "
        f"({references.SYNTHETIC}) of {counted(fit.sizes['statistic'], 'summary statistic')}, estimated from "
        f"{fit.attrs['simulations']:,} simulated censuses (seed {experiment.seed}). We give posterior "
        f"medians with {fit.attrs['level']:.0%} credible intervals, whose coverage we checked on "
        f"{fit.sizes['held_out']} held-out simulations."
    )


def _replicates(experiment: Experiment, summary: xr.Dataset, bars: ErrorBars) -> Iterator[str]:
    if experiment.richness:
        solved = summary.coords.get(SOLVED, summary["speciation"])
        ends = dict.fromkeys(number(float(end), 4) for end in (solved.min(), solved.max()))
        yield f"The solved ν was {' to '.join(ends)}."
    if swept := settings.keys_of(summary)[1:]:
        varied = listing(f"the {name_of(key)} ({_listed(settings.texts(summary, key))})" for key in swept)
        yield f"We varied {varied}{', in all combinations' if len(swept) > 1 else ''}."
    if drawn := drawn_keys(summary):
        source = f" of “{experiment.posterior}”" if isinstance(experiment.posterior, str) else ""
        keys = listing(f"the {name_of(key)}" for key in drawn)
        yield f"Each replicate took {keys} from one draw of the posterior{source}."
    sizes = dict.fromkeys(
        f"{int(end):,}" for end in (summary["individuals"].min(), summary["individuals"].max())
    )
    each = " of each setting" if settings.count(summary) > 1 else ""
    seed = f" (seed {experiment.seed})" if "seed" not in swept else ""
    replicates = counted(summary.sizes["replicate"], "replicate")
    yield f"We ran {replicates}{each}, with {' to '.join(sizes)} individuals{seed}."
    if summary.sizes["replicate"] > 1:
        yield bars.meaning(summary)


def _listed(texts: Sequence[str]) -> str:
    return (
        listing(texts) if len(texts) <= MOST_LISTED else f"{len(texts)} values from {texts[0]} to {texts[-1]}"
    )
