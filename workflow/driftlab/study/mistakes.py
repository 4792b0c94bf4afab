"""Pydantic's findings, reworded as a key, its value and the remedy."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from driftlab.runtime.errors import InputError
from driftlab.study.base import Section

Model = TypeVar("Model", bound=Section)
MOST_SHOWN = 8
PLAIN_NUMBER = "write it plainly, as in 2000, 0.5 or 1e-3, and put a list in brackets"
# In place of pydantic's words, by its name for the finding.
PROBLEMS = {
    "float_parsing": f"is not a number; {PLAIN_NUMBER}",
    "int_parsing": f"is not a whole number; {PLAIN_NUMBER}",
    "int_from_float": "should be a whole number",
    "string_type": "should be text; put it in quotes",
    "list_type": "should be a list; put it in brackets, or start each entry with `- `",
    "invalid_key": "is not a key; write decimals with a point, as in 2.5",
}


def validated(model: type[Model], raw: Any, *, folder: Path | None = None, prefix: str = "") -> Model:
    """`raw` as a `model`, with input paths starting from `folder`. Messages put `prefix` before each key."""
    try:
        return model.model_validate(raw, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key is usually also the missing one, so its message comes first.
        found = sorted(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
        lines = list(dict.fromkeys(_describe(model, raw, mistake, prefix) for mistake in found))
        more = [f"and {len(lines) - MOST_SHOWN} more"] if len(lines) > MOST_SHOWN else []
        raise InputError("\n".join(lines[:MOST_SHOWN] + more)) from None


def nearest(word: Any, choices: list[str]) -> str:
    close = difflib.get_close_matches(str(word).lower(), choices, n=1, cutoff=0.5)
    return f"did you mean `{close[0]}`?" if close else f"use one of: {', '.join(choices)}"


def _describe(model: type[Section], raw: Any, mistake: Mapping[str, Any], prefix: str) -> str:
    kind, value, context = mistake["type"], mistake["input"], mistake.get("ctx", {})
    key = ".".join(filter(None, [prefix, *_keys(raw, mistake["loc"], kind == "missing")])) or "the study"
    if kind == "extra_forbidden":
        return f"{key}: unknown key; {_remedy_for_key(model, mistake['loc'])}"
    if kind == "missing":
        return f"{key}: this key is missing; add it"
    if kind == "union_tag_not_found":
        return f"{key}.kind: this key is missing; use one of: {', '.join(_kinds_at(model, mistake['loc']))}"
    if kind == "union_tag_invalid":
        kinds = context["expected_tags"].replace("'", "").split(", ")
        return (
            f"{key}.kind: {context['tag']!r} is not a kind that fits here; {nearest(context['tag'], kinds)}"
        )
    if kind in ("model_type", "model_attributes_type", "dict_type"):
        remedy = _remedy_for_mapping(model, mistake["loc"], kind)
        return f"{key}: {value!r:.80} should be a mapping of keys to values; {remedy}"
    problem = PROBLEMS.get(kind) or mistake["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if kind == "too_short":
        problem = f"is too short; give at least {context['min_length']} value(s)"
    if kind in ("float_type", "int_type") and isinstance(value, list):
        problem = "should be one number; an experiment tries several through its `sweep`"
    if isinstance(value, dict) and kind == "value_error":
        return f"{key}: {problem}"
    return f"{key}: {'an empty value' if value is None else format(repr(value), '.80')} {problem}"


def _remedy_for_key(model: type[Section], location: tuple[Any, ...]) -> str:
    word, here = str(location[-1]), _keys_at(model, location[:-1])
    if ":" in word:
        return "put a space after the colon"
    if not difflib.get_close_matches(word, here, cutoff=0.8) and (homes := _homes(model, word)):
        return (
            f"its place is {' or '.join(f'`{home}`' for home in homes)}, so move it or check the indentation"
        )
    return nearest(word, here)


def _remedy_for_mapping(model: type[Section], location: tuple[Any, ...], kind: str) -> str:
    if kinds := _kinds_at(model, location):
        return f"write {{kind: ..., ...}} with one of: {', '.join(kinds)}"
    keys = _keys_at(model, location) if kind != "dict_type" else []
    return f"its keys are: {', '.join(keys)}" if keys else "write `name: value`, and check the indentation"


def _homes(model: type[Section], key: str) -> list[str]:
    """The shortest dotted paths that end in this key."""
    level, seen = [("", model)], set()
    while level:
        if found := [path + key for path, section in level if key in section.model_fields]:
            return list(dict.fromkeys(found))
        seen |= {section for _, section in level}  # a map may hold maps
        level = [
            (f"{path}{name}.{'NAME.' if get_origin(field.annotation) is dict else ''}", inner)
            for path, section in level
            for name, field in section.model_fields.items()
            for inner in sections_in(field.annotation)
            if inner not in seen
        ]
    return []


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


def _kinds_at(model: type[Section], location: tuple[Any, ...]) -> list[str]:
    return [name for section in _sections_at(model, location) for name in _kinds(section)]


def _sections_at(model: type[Section], location: tuple[Any, ...]) -> list[type[Section]]:
    sections = [model]
    for at, part in enumerate(location):
        if at and location[at - 1] == "experiments":
            continue  # the user's name for it
        if tagged := [
            s for s in sections if part in (_kinds(s) or (["file"] if "file" in s.model_fields else []))
        ]:
            sections = tagged
        elif fields := [s.model_fields[part] for s in sections if part in s.model_fields]:
            sections = [section for field in fields for section in sections_in(field.annotation)]
    return sections


def sections_in(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, Section):
        yield annotation
    for argument in get_args(annotation):
        yield from sections_in(argument)


def _kinds(section: type[Section]) -> list[str]:
    return list(get_args(section.model_fields["kind"].annotation)) if "kind" in section.model_fields else []
