"""The values of a study, such as maps and kernels, as the methods state them."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from driftlab.report import references
from driftlab.study.names import counted, listing, name_of, number

Keys = Mapping[str, Any]  # a section as plain data

UNSTATED = ("at", "year", "before", "steps", "out_of_deme", "out_of_habitat", "clearing")
STACKS = {"any": "any band", "which": "the bands"}


def in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        return dispersal(value) if value.get("kind") in ("normal", "clark2dt", "matrix") else a_map(value)
    if isinstance(value, list | tuple):
        return listing(map(in_words, value))
    return number(value) if type(value) in (int, float) else str(value)


def file_names(files: Any) -> str:
    return listing(PurePath(each).name for each in (files if isinstance(files, list) else [files]))


def a_map(source: Any) -> str:
    """Keys that it lacks go unsaid."""
    if not isinstance(source, Mapping):
        return file_names(source)
    if source.get("kind") == "noise":
        width, height, cover = (source.get(key) for key in ("width", "height", "coverage"))
        size = f" of {width:,} × {height:,} cells" if width and height else ""
        return f"a generated map{size}" + (f" with {number(100 * cover)}% habitat" if cover else "")
    if parts := source.get("any_of"):
        text = "the union of " + " and ".join(f"({a_map(each)})" for each in parts)
    else:
        text = file_names(source.get("file") or "a map")
    for key in filter(source.get, ("band", "variable", "layer")):
        part = STACKS.get(source[key]) if key == "band" else None
        text = f"{part or f'{key} {source[key]}'} of {text}"
    if classes := source.get("classes"):
        text = f"class{'es' if len(classes) > 1 else ''} {in_words(classes)} of {text}"
    if between := source.get("between"):
        text = f"values from {number(between[0])} to {number(between[1])} of {text}"
    for column, values in (source.get("where") or {}).items():
        text += f" where {column} is {listing((f'“{each}”' for each in values), 'or')}"
    for key, word in ("within", "within"), ("without", "outside"):
        text += f" {word} {a_map(source[key])}" if source.get(key) else ""
    if isinstance(density := source.get("per_hectare"), Mapping):
        each = listing(f"{number(count)} in class {in_words(code)}" for code, count in density.items())
        return f"{text}, with individuals per hectare of {each}"
    return f"{text}, at {number(density)} individuals per hectare" if density else text


def dispersal(kernel: Keys, varied: bool = False) -> str:
    """A `varied` kernel's numbers are left out."""
    if kernel["kind"] == "matrix":
        return f"the matrix {file_names(kernel['file'])}"
    unit = kernel.get("units", "cells")
    if kernel["kind"] == "normal":
        sigma = f"{number(kernel['sigma'])} m" if unit == "m" else counted(kernel["sigma"], "cell")
        return (
            "a normal kernel with a standard deviation σ"
            + (f" of {sigma}" if not varied else "")
            + " along each axis"
        )
    numbers = f" with shape {number(kernel['shape'])} {unit}² and tail {number(kernel['tail'])}"
    return f"a fat-tailed 2Dt kernel ({references.CLARK})" + numbers * (not varied)


def changes(stage: Keys) -> str:
    """What a stage of a future, or an epoch of a history, sets."""
    found = [
        f"{name_of(key)}: {a_map(value) if key == 'habitat' else in_words(value)}"
        for key, value in stage.items()
        if value is not None and key not in UNSTATED
    ]
    return "; ".join(found or ["no change"]) + (
        f"; reached in {stage['steps']} steps" if stage.get("steps") else ""
    )
