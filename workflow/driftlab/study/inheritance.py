"""What a future, an epoch or the baseline of a loss takes from the scenario where it does not state it."""

import contextlib
import os
from collections.abc import Collection, Mapping
from typing import Any

from driftlab.study.base import Section, listed

# How a file is read. Whether another file inherits its legend is decided once that is open.
OF_A_FILE = ("band", "variable", "layer", "crs", "resample", "nodata", "nodata_value")
LEGEND = ("classes", "between", "values")  # the keys that say what its numbers are
CHOICE_OF_POLYGONS = ("where", "attribute", "point_hectares")
COVERS = ("within", "without")
CHANGES = ("history", "loss", "forecast")

Keys = dict[str, Any]  # as the user wrote them


def completed(experiment: Any) -> Any:
    """An experiment's keys, with what each change leaves out of its maps and its dispersal filled in.

    Whatever does not have the expected form is left as it is, for the models to describe.
    """
    if not (isinstance(experiment, dict) and isinstance(scenario := experiment.get("scenario"), dict)):
        return experiment
    experiment = dict(experiment)
    if isinstance(history := experiment.get("history"), list | tuple):
        experiment["history"] = _in_turn(history, scenario, "history", covers=False)
    if isinstance(loss := experiment.get("loss"), dict) and "baseline" in loss:
        baseline = _map(loss["baseline"], scenario.get("habitat"), "loss.baseline", covers=False)
        experiment["loss"] = loss | {"baseline": baseline}
    if isinstance(forecast := experiment.get("forecast"), dict) and isinstance(forecast.get("futures"), dict):
        futures = {}
        for name, stages in forecast["futures"].items():
            several = isinstance(stages, list | tuple)
            found = _in_turn(
                stages if several else [stages], scenario, f"forecast.futures.{name}", covers=True
            )
            futures[name] = found if several else found[0]
        experiment["forecast"] = forecast = forecast | {"futures": futures}
    if isinstance(forecast, dict) and isinstance(forecast.get("plans"), dict):
        plans = {
            name: _in_turn([plan], scenario, f"forecast.plans.{name}", covers=True)[0]
            for name, plan in forecast["plans"].items()
        }
        experiment["forecast"] = forecast | {"plans": plans}
    return experiment


def _in_turn(changes: Collection[Any], scenario: Keys, where: str, covers: bool) -> list[Any]:
    """Each change inherits from the one before it.

    Only a future inherits `covers`: the past is often today's map without its `without`.
    """
    found, before = [], dict(scenario)
    for change in changes:
        if isinstance(change, dict):
            change = dict(change)
            for key in ("habitat", "outside"):
                if change.get(key) is not None:
                    change[key] = _map(change[key], before.get(key), f"{where}.{key}", covers)
            if "dispersal" in change:
                change["dispersal"] = _dispersal(change["dispersal"], before.get("dispersal"))
            if isinstance(change.get("clearing"), dict):
                change["clearing"] = _clearing(
                    change["clearing"], before.get("clearing"), scenario.get("habitat")
                )
            before |= {key: value for key, value in change.items() if value is not None}
        found.append(change)
    return found


def _clearing(new: Keys, old: Any, habitat: Any) -> Keys:
    """Its maps are no habitat, so they take from the scenario's only the file and how that is opened."""
    new, today = dict(new), _long_form(habitat) or {}

    def alike(written: Any) -> Any:
        source = _long_form(written)
        if source is None or "file" not in today or {"any_of", "kind"} & set(source):
            return written
        if not _is_same_file(source.get("file", today["file"]), today["file"]):
            return written
        return {key: today[key] for key in ("file", *OF_A_FILE) if key in today} | source

    if isinstance(risk := new.get("risk"), dict):
        new["risk"] = risk | {"past": alike(risk["past"])} if "past" in risk else alike(risk)
    if "spare" in new:
        new["spare"] = alike(new["spare"])
    return old | new if isinstance(old, dict) else new


def _dispersal(new: Any, old: Any) -> Any:
    if not (isinstance(new, dict) and isinstance(old, dict)) or new.get("kind") == "matrix":
        return new
    if "units" in new and new["units"] != old.get("units", "cells"):
        return {"kind": old.get("kind")} | new  # the old distances and rounding suit other units
    if new.get("kind", old.get("kind")) == old.get("kind"):
        return old | new
    return {key: old[key] for key in ("units", "rounding") if key in old} | new


def _long_form(source: Any) -> Keys | None:
    if isinstance(source, dict):
        return source
    is_map = isinstance(source, str | os.PathLike | list | tuple) or getattr(source, "shape", ()) != ()
    is_number = isinstance(source, str) and _number(source) is not None  # as `outside` may be
    return {"file": source} if is_map and not is_number else None


def _map(written: Any, before: Any, where: str, covers: bool) -> Any:
    new, old = _long_form(written), _long_form(before)
    if new is None or old is None:
        return written
    if "kind" in old:  # generated noise
        return written if {"file", "any_of"} & set(new) else old | new
    if "kind" in new:
        new = {"any_of": [new]}
    elif not {"file", "any_of"} & set(new):
        new = {key: old[key] for key in ("file", "any_of") if key in old} | new
    new = _with_density(_read_alike(new, old), old, where)
    if covers:
        new = {key: old[key] for key in COVERS if key in old} | new
    if set(new) == {"any_of"} and "kind" in (_long_form(written) or {}):
        return written
    return new


def _members(source: Keys) -> list[Keys]:
    members = source.get("any_of")
    return [_long_form(each) or {} for each in members] if isinstance(members, list | tuple) else []


def _read_alike(new: Keys, old: Keys) -> Keys:
    """A file that the old map names too is read in the same way."""
    if members := _members(new):
        return new | {"any_of": [_read_alike(each, old) for each in members]}
    same = [each for each in _members(old) or [old] if _is_same_file(each.get("file"), new.get("file"))]
    keys = list(OF_A_FILE)
    if len(same) == 1:
        keys += CHOICE_OF_POLYGONS
        if not (set(LEGEND) & set(new) or isinstance(new.get("per_hectare"), dict)):
            keys += LEGEND
    return {key: same[0][key] for key in keys if same and key in same[0]} | new


def _is_same_file(one: Any, other: Any) -> bool:
    if hasattr(one, "shape") or hasattr(other, "shape"):
        return one is other
    return one is not None and list(map(str, listed(one))) == list(map(str, listed(other)))


def _has_density(source: Keys) -> bool:
    return source.get("per_hectare") is not None or any(map(_has_density, _members(source)))


def _with_density(new: Keys, old: Keys, where: str) -> Keys:
    """With the old map's `per_hectare`, unless it has its own or says that it holds counts."""
    holds_counts = new.get("values") == "counts" and old.get("values") != "counts"
    if _has_density(new) or not _has_density(old) or holds_counts:
        return new
    densities = [each.get("per_hectare") for each in ([old] if old.get("per_hectare") else _members(old))]
    if all(each == densities[0] and not isinstance(each, dict | None) for each in densities):
        return new | {"per_hectare": densities[0]}
    if members := _members(new):
        return new | {"any_of": [_with_density(each, old, where) for each in members]}
    by_class = _densities_by_class(new, old)
    classes = listed(new["classes"]) if "classes" in new else list(by_class)
    if classes and "between" not in new and all(_number(code) in by_class for code in classes):
        return new | {"per_hectare": {code: by_class[_number(code)] for code in classes}}
    raise ValueError(
        f"`{where}` has no `per_hectare`, and the scenario has several, so it is unclear which it should "
        "inherit; add `per_hectare` to it"
    )


def _densities_by_class(new: Keys, old: Keys) -> dict[Any, Any]:
    """Those of the old map, or of its members that have the new one's file."""
    found: dict[Any, Any] = {}
    for each in [each for each in _members(old) if _is_same_file(each.get("file"), new.get("file"))] or [old]:
        density = each.get("per_hectare")
        if isinstance(density, dict):
            found |= density
        elif density is not None and "classes" in each:
            found |= dict.fromkeys(map(_number, listed(each["classes"])), density)
    return {_number(code): density for code, density in found.items()}


def _number(value: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError):
        return float(value)
    return None


def numbers_in(value: Any, key: str = "") -> dict[str, float]:
    """Every number among an experiment's keys, as written or as validated, by its dotted key."""
    if isinstance(value, str | int | float):
        return {} if (number := _number(value)) is None else {key: number}
    parts = (numbers_in(part, f"{key}.{name}".lstrip(".")) for name, part in _parts(value).items())
    return {inner: number for part in parts for inner, number in part.items()}


def _parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return dict(value) if isinstance(value, Section | dict) else {}


def inherited_numbers(written: Keys, whole: Keys) -> frozenset[str]:
    """The dotted keys of the numbers that `completed` has filled in."""
    before, after = (numbers_in({key: keys.get(key) for key in CHANGES}) for keys in (written, whole))
    return frozenset(after.keys() - before.keys())


def following(
    experiment: Any, scenario: Any, varied: Collection[str], inherited: Collection[str] = ()
) -> Any:
    """An experiment at a point of a sweep or at a draw, with its changes following its scenario.

    `scenario` is as it was before the keys in `varied` got their values. The numbers that were `inherited`
    follow, and so does a future's `per_hectare` that repeats the scenario's.
    """
    before, now = numbers_in(scenario, "scenario"), numbers_in(experiment.scenario, "scenario")
    moved = {
        (key.rpartition(".")[2], before[key]): now[key] for key in varied if key in before and key in now
    }
    if not moved:
        return experiment
    values = {}
    for key, number in numbers_in({key: getattr(experiment, key) for key in CHANGES}).items():
        name = key.rpartition(".")[2]
        repeats = key.startswith("forecast.") and ".habitat." in key and name == "per_hectare"
        if (name, number) in moved and key not in varied and (repeats or key in inherited):
            values[key] = moved[name, number]
    return _with_numbers(experiment, "", values)


def _with_numbers(value: Any, key: str, numbers: Mapping[str, float]) -> Any:
    if key in numbers:
        return type(value)(numbers[key])
    if not any(each.startswith(key) for each in numbers) or not (parts := _parts(value)):
        return value
    found = {name: _with_numbers(part, f"{key}.{name}".lstrip("."), numbers) for name, part in parts.items()}
    if isinstance(value, Section):
        return value.model_copy(
            update={name: found[name] for name in found if found[name] is not parts[name]}
        )
    return found if isinstance(value, dict) else list(found.values())
