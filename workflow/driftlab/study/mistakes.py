"""Pydantic's findings, reworded as a key, its value and the remedy."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from driftlab.errors import InputError
from driftlab.study.base import Section

Model = TypeVar("Model", bound=Section)
MOST_SHOWN = 8


def validated(model: type[Model], raw: Any, *, folder: Path | None = None, prefix: str = "") -> Model:
    """`raw` as a `model`, with input paths starting from `folder`. Messages put `prefix` before each key."""
    try:
        return model.model_validate(raw, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key is usually also the missing one, so its message comes first.
        found = sorted(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
        lines = list(dict.fromkeys(_describe(model, raw, mistake, prefix) for mistake in found))
        more = [f"and {len(lines) - MOST_SHOWN} more"] * (len(lines) > MOST_SHOWN)
        raise InputError("\n".join(lines[:MOST_SHOWN] + more)) from None


def nearest(word: Any, choices: list[str]) -> str:
    close = difflib.get_close_matches(str(word).lower(), choices, n=1, cutoff=0.5)
    return f"did you mean `{close[0]}`?" if close else f"use one of: {', '.join(choices)}"


def _describe(model: type[Section], raw: Any, mistake: Mapping[str, Any], prefix: str) -> str:
    kind, value, context = mistake["type"], mistake["input"], mistake.get("ctx", {})
    key = ".".join(filter(None, [prefix, *_keys(raw, mistake["loc"], kind == "missing")])) or "the study"
    if kind == "extra_forbidden":
        return f"{key}: unknown key; {nearest(mistake['loc'][-1], _keys_at(model, mistake['loc'][:-1]))}"
    if kind == "missing":
        return f"{key}: this key is missing; add it"
    if kind == "union_tag_not_found":
        kinds = [name for section in _sections_at(model, mistake["loc"]) for name in _kinds(section)]
        return f"{key}.kind: this key is missing; use one of: {', '.join(kinds)}"
    if kind == "union_tag_invalid":
        kinds = context["expected_tags"].replace("'", "").split(", ")
        return (
            f"{key}.kind: {context['tag']!r} is not a kind that fits here; {nearest(context['tag'], kinds)}"
        )
    if kind in ("model_type", "model_attributes_type", "dict_type"):
        return f"{key}: {value!r:.80} should be a mapping of keys to values; check the indentation"
    problem = mistake["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(value, dict) and kind == "value_error":
        return f"{key}: {problem}"
    return f"{key}: {'an empty value' if value is None else format(repr(value), '.80')} {problem}"


def _keys(raw: Any, location: tuple[Any, ...], missing: bool) -> Iterator[str]:
    """The parts of a location that the user wrote, without pydantic's tags for unions."""
    for at, part in enumerate(location):
        in_list = isinstance(raw, list) and isinstance(part, int)
        if in_list or (isinstance(raw, dict) and part in raw and not _is_tag(raw, location[at:])):
            raw = raw[part]
            yield str(part)
        elif missing and at == len(location) - 1:
            yield str(part)


def _is_tag(raw: dict[str, Any], rest: tuple[Any, ...]) -> bool:
    return len(rest) > 1 and not isinstance(raw[rest[0]], dict | list) and rest[1] in raw


def _keys_at(model: type[Section], location: tuple[Any, ...]) -> list[str]:
    return sorted({key for section in _sections_at(model, location) for key in section.model_fields})


def _sections_at(model: type[Section], location: tuple[Any, ...]) -> list[type[Section]]:
    sections = [model]
    for at, part in enumerate(location):
        if at and location[at - 1] == "experiments":
            continue  # the user's name for it
        if tagged := [s for s in sections if part in (_kinds(s) or ["file"] * ("file" in s.model_fields))]:
            sections = tagged
        elif fields := [s.model_fields[part] for s in sections if part in s.model_fields]:
            sections = [section for field in fields for section in _sections_in(field.annotation)]
    return sections


def _sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)


def _kinds(section: type[Section]) -> list[str]:
    return list(get_args(section.model_fields["kind"].annotation)) if "kind" in section.model_fields else []
