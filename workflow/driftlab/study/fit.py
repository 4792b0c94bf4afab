"""The `fit` section of an experiment, its `posterior`, and setting the keys that they name."""

import contextlib
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from driftlab.study.base import Count, Number, OneOrMore, Positive, Section, listed
from driftlab.study.census import Pair
from driftlab.study.draws import Draws
from driftlab.study.mistakes import nearest, validated

DRAWS = 2000
DRAWN = "drawn_"  # with a key, the coordinate that has each replicate's value
SOLVED = "solved_speciation"  # the coordinate that has each ν, where `richness` gives several
MISFIT = "misfit_sd"  # the coordinate that marks every result of a posterior whose model misses its census
MOST_KEYS = 5
FEWEST_PER_KEY = 50  # simulations
FITTED = ("speciation", "scenario", "history", "protracted", "pool")
LAY_OUT_CELLS = {"cell_size", "grid", "area", "width", "height", "seed", "band", "steps"}


def _rising(ends: list[float]) -> list[float]:
    if ends[0] >= ends[1]:
        raise ValueError("should be [lowest, highest], with the lower value first")
    return ends


class Fit(Section):
    """Estimate keys from the census in `observed`."""

    parameters: Annotated[
        dict[str, Annotated[Pair[Positive], AfterValidator(_rising)]],
        Field(min_length=1, max_length=MOST_KEYS),
    ]
    """Dotted keys, each with the lowest and highest value of its log-uniform prior."""
    simulations: Annotated[Count, Field(le=10**5)] = 2000
    """Censuses to simulate across the priors. If it grows, those that are stored are used again."""

    @model_validator(mode="after")
    def _has_enough_simulations(self) -> Self:
        if self.simulations < (fewest := FEWEST_PER_KEY * len(self.parameters)):
            raise ValueError(
                f"`simulations` must be at least {fewest}, which is {FEWEST_PER_KEY} for each key"
            )
        return self


def _as_draws(value: Any) -> Any:
    """Python may give the node `fit` of a tree of results, or its group `posterior`."""
    if isinstance(value, Mapping) and not isinstance(value, Draws):
        return Draws.of(value)
    return str(value) if type(value) is int else value


def _with_origin(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """Pydantic returns a plain mapping, which would lose the units and the misfit."""
    checked = check(given := _as_draws(value))
    if isinstance(given, Draws):
        checked = Draws(checked)
        checked.units, checked.facts = given.units, given.facts
    return checked


Posterior = Annotated[
    Annotated[str, Tag("name")] | Annotated[dict[str, OneOrMore[Number]], Field(min_length=1), Tag("draws")],
    Discriminator(lambda value: "draws" if isinstance(value, dict) else "name"),
    WrapValidator(_with_origin),
]


def states_richness(keys: Any) -> bool:
    """Whether an experiment, as the user wrote it, has that key or sweeps it."""
    if not isinstance(keys, Mapping):
        return False
    return keys.get("richness") is not None or "richness" in (keys.get("sweep") or ())


def with_drawn_speciation(keys: Any) -> Any:
    """An experiment need not state a speciation probability that its own list of draws gives.

    The first draw stands in, so that adding draws reruns no replicate.
    """
    with contextlib.suppress(KeyError, IndexError, TypeError):  # any mistake here is reported in its place
        if not states_richness(keys):
            return {"speciation": listed(_as_draws(keys["posterior"])["speciation"])[0], **keys}
    return keys


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(at): each for at, each in enumerate(value)}
    return dict(value) if isinstance(value, Section | dict) else {}


def part_at(experiment: Section, key: str) -> Any:
    """Whatever stands at a dotted key."""
    value = experiment
    for name in key.split("."):
        if name not in (parts := _parts(value)):
            remedy = f"; {nearest(name, list(parts))}" if parts else ""
            raise ValueError(f"the experiment has no key `{key}`{remedy}")
        value = parts[name]
    return value


def value_at(experiment: Section, key: str) -> float:
    """The number at a dotted key that can be fitted."""
    path, value = key.split("."), part_at(experiment, key)
    if path[0] not in FITTED or LAY_OUT_CELLS.intersection(path):
        raise ValueError(f"`{key}` says what is sampled or how it is simulated, so it cannot be fitted")
    number = value[0] if key == "speciation" else value
    if type(number) not in (int, float):
        raise ValueError(f"`{key}` is no number in this experiment; give it one, which the fit then replaces")
    return number


def units_of(experiment: Section, key: str) -> str:
    """Of a dispersal kernel's distance. Other keys have none."""
    *path, name = key.split(".")
    if name not in ("sigma", "shape"):
        return ""
    for part in path:
        experiment = _parts(experiment)[part]
    units = getattr(experiment, "units", "")
    return units + "2" * bool(units and name == "shape")


def with_values(experiment: Any, values: Mapping[str, float]) -> Any:
    """The experiment with other numbers at these keys, rounded where a key takes whole ones."""
    whole = {key for key in values if type(value_at(experiment, key)) is int}
    numbers = {key: round(value) if key in whole else float(value) for key, value in values.items()}
    return experiment.followed(_replaced(experiment, numbers, ""), values)


def _replaced(section: Any, values: Mapping[str, float], where: str) -> Any:
    if "" in values:
        return values[""]
    parts = _parts(section)
    for name in {key.partition(".")[0] for key in values}:
        inner = {
            key.partition(".")[2]: value for key, value in values.items() if key.partition(".")[0] == name
        }
        parts[name] = _replaced(parts[name], inner, f"{where}.{name}".lstrip("."))
    if isinstance(section, Section):
        return validated(type(section), parts, prefix=where)
    return list(parts.values()) if isinstance(section, list) else parts


def check_takes(experiment: Any, keys: Collection[str], swept: Collection[str] = ()) -> None:
    """Whether a posterior's draws can stand at these keys."""
    if keys and not experiment.drawn(keys):
        raise ValueError(
            "`richness` replaces `speciation`, which is all that the `posterior` has; remove one"
        )
    for key in experiment.drawn(keys):
        value_at(experiment, key)
        if key in swept or (key == "speciation" and len(experiment.speciation) > 1):
            raise ValueError(f"`{key}` comes from the `posterior`, so it can have only one value here")


def check_source(point: Any, experiments: Mapping[str, Any]) -> None:
    """Whether the experiment that a point's `posterior` names has a fit that suits the point."""
    experiment, fitted = point.experiment, [name for name, each in experiments.items() if each.fit]
    if not isinstance(name := experiment.posterior, str):
        check_takes(experiment, name or (), point.coordinates)
        return _check_units(experiment, name.units if name else {}, "its fit")
    if name not in fitted:
        remedy = nearest(name, fitted) if fitted else "add one or, from Python, give the tree's node `fit`"
        raise ValueError(f"`{name}` is no experiment with a `fit`; {remedy}")
    if experiment.replicates > DRAWS:
        raise ValueError(f"a fit has {DRAWS:,} draws, one for each replicate; lower `replicates`")
    check_takes(experiment, keys := experiments[name].fit.parameters, point.coordinates)
    _check_units(experiment, {key: units_of(experiments[name], key) for key in keys}, f"`{name}`")


def _check_units(experiment: Any, units: Mapping[str, str], source: str) -> None:
    for key, theirs in units.items():
        if theirs and (ours := units_of(experiment, key)) and theirs != ours:
            raise ValueError(f"`{key}` is in {theirs} in {source}, and in {ours} here; give both `units: m`")
