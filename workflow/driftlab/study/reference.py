"""The JSON schema and the reference page, both from the study model. `make reference` writes them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from driftlab.runtime import locations
from driftlab.study.model import Study

Schema = dict[str, Any]

INTRODUCTION = """\
# The study file

<!-- `make reference` writes this page from the docstrings in workflow/driftlab/study. -->

A study is a YAML file. Unknown keys and keys given twice are errors. Input paths start from its folder.
`1e-6` is a number, and most keys that take a list also take a single value. The heading `validation:`,
`accuracy:` or `benchmarks:` with nothing under it asks for that stage's defaults. A *map* is a
path, a [map file](#map-file) or a [noise map](#noise-map).

Editors complete keys from [the schema](../config/study.schema.json) if the study's first line is
`# yaml-language-server: $schema=PATH/study.schema.json`. The schema knows each key's full form, but neither
every short form nor how keys depend on each other. `driftlab check STUDY` makes the whole check.
"""
TYPES = {
    "string": "text",
    "integer": "whole number",
    "number": "number",
    "boolean": "`true` or `false`",
    "object": "mapping",
}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
# Pydantic leaves a bound under its own name where a validator wraps the number.
KEYWORDS = dict(zip(("ge", "gt", "le", "lt"), BOUNDS, strict=True))
KEYWORDS["oneOf"] = "anyOf"  # a value may fit two forms, as `edge` fits a word and the name of a file


def schema() -> Schema:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_standard(Study.model_json_schema())}


def _standard(value: Any) -> Any:
    if isinstance(value, dict):
        return {KEYWORDS.get(key, key): _standard(part) for key, part in value.items()}
    return [_standard(part) for part in value] if isinstance(value, list) else value


def page() -> str:
    whole = schema()
    sections = dict(_sections("Study", whole, whole["$defs"], set()))
    lines = [INTRODUCTION]
    tables: dict[str, dict[str, str]] = {}
    for name, section in sections.items():
        lines += [f"## {_title(name)}\n", *filter(None, [section.get("description", "").strip()]), ""]
        keys = sorted(section["properties"], key="kind".__ne__)
        rows = tables[name] = {key: _row(key, section, sections) for key in keys}
        other, shared = _most_alike(name, tables)
        if rows:
            lines += ["| key | value | default | meaning |", "| --- | --- | --- | --- |"]
            lines += [row for key, row in rows.items() if key not in shared] + [""]
        if shared:
            lines += [f"Also {', '.join(f'`{key}`' for key in shared)}, as in {_link(other)}.\n"]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def _most_alike(name: str, tables: dict[str, dict[str, str]]) -> tuple[str, list[str]]:
    """The other section that has most of this one's rows, and their keys, if that is worth a link."""
    rows = [(key, row) for key, row in tables[name].items() if key != "kind"]
    shared = {other: [key for key, row in rows if table.get(key) == row] for other, table in tables.items()}
    shared[name] = []
    other = max(shared, key=lambda each: len(shared[each]))
    return other, shared[other] if len(shared[other]) > 3 else []


def _sections(name: str, section: Schema, known: Schema, seen: set[str]) -> Iterator[tuple[str, Schema]]:
    """A section, and then those that it holds."""
    if "properties" in section:
        yield name, section
    for inner in re.findall(r'"\$ref": "#/\$defs/(\w+)"', json.dumps({**section, "$defs": None})):
        if inner not in seen:
            seen.add(inner)
            yield from _sections(inner, known[inner], known, seen)


def _title(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).capitalize()


def _link(name: str) -> str:
    title = _title(name).lower()
    return f"[{title}](#{title.replace(' ', '-')})"


def _row(key: str, section: Schema, sections: Schema) -> str:
    field = section["properties"][key]
    default = field.get("default")
    shown = f"`{json.dumps(default, ensure_ascii=False)}`".replace('"', "")
    if key in section.get("required", ()):
        shown = "required"
    elif default in (None, "", [], {}) or isinstance(default, dict):
        shown = ""
    # Pydantic leaves out a key's description where its section has the same one.
    described = (
        field if "description" in field else sections.get(field.get("$ref", "").rpartition("/")[2], {})
    )
    meaning = " ".join(described.get("description", "").split()).replace("|", r"\|")
    return f"| `{key}` | {_value(field)} | {shown} | {meaning} |"


def _value(field: Schema) -> str:
    if name := field.get("$ref", "").rpartition("/")[2]:
        return "anything" if name == "JsonValue" else _link(name)
    if choices := field.get("enum") or ([field["const"]] if "const" in field else []):
        return ", ".join(f"`{choice}`" for choice in choices)
    if options := field.get("anyOf") or field.get("oneOf"):
        either = " or ".join(dict.fromkeys(_value(each) for each in options if each.get("type") != "null"))
        return either.replace(f"text or {_link('MapFile')} or {_link('NoiseMap')}", "[map](#map-file)")
    if field.get("type") == "array":
        return f"list of: {_value(field['items'])}"
    values = field.get("additionalProperties") or next(
        iter(field.get("patternProperties", {}).values()), None
    )
    if isinstance(values, dict):
        return f"mapping of names to: {_value(values)}"
    bounds = [f"{sign} {_number(field[key])}" for key, sign in BOUNDS.items() if key in field]
    return " ".join([TYPES.get(field.get("type", ""), "anything"), ", ".join(bounds)]).strip()


def _number(value: float) -> str:
    if isinstance(value, int) and abs(value) > 2**16 and value.bit_count() == 1:
        return f"{'-' if value < 0 else ''}2^{value.bit_length() - 1}"
    return f"{value:g}"


def files() -> dict[str, str]:
    return {"config/study.schema.json": json.dumps(schema(), indent=1) + "\n", "docs/study.md": page()}


if __name__ == "__main__":
    for name, text in files().items():
        (locations.ROOT / name).write_text(text, "utf-8")
