"""What every section of a study shares."""

import os
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, ValidationInfo

from driftlab.runtime.errors import InputError

Item = TypeVar("Item")
SWITCH_WORDS = {"yes": True, "on": True, "no": False, "off": False}


class Section(BaseModel):
    """A part of a study. A field's docstring is its entry in the schema and on the reference page."""

    # Most jobs check few sections or none, so validators are built on first use.
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return unquoted(value)


def unquoted(value: Any) -> Any:
    # Snakemake's YAML 1.1 reads `1e6` as text, and `--config` delivers text.
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)
        except ValueError:
            return value
    return value.item() if getattr(value, "shape", None) == () else value


def switch(value: Any) -> Any:
    """For a key that can be turned on or off: `yes`, `no`, `on` and `off` are text in YAML 1.2."""
    return SWITCH_WORDS.get(value.lower(), value) if isinstance(value, str) else value


def listed(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        key = value if isinstance(value, Hashable) else repr(value)
        if key in seen:
            raise ValueError(f"has the duplicate value {value}; give each once")
        seen.add(key)
    return values


def plain_path(path: str) -> str:
    """Snakemake would read `{name}` as a wildcard and `<name>` as a path variable."""
    if found := re.search(r"[{}]|<[a-z][a-z0-9_]*>", path):
        raise ValueError(f"has `{found[0]}` in its path, which Snakemake cannot take as it is; rename it")
    return path


def expanded(path: str | os.PathLike[str]) -> Path:
    """The path with a leading `~` or `~user` written out."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(
            f"`{path}` starts with `{Path(path).parts[0]}`, which is nobody's home folder here; "
            "write `~/` for your own, or `./~` for a name that starts with a tilde"
        ) from None


def _located(value: Any, info: ValidationInfo) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("should be the path of a file")
    path = expanded(value)
    folder = (info.context or {}).get("folder")
    # Relative paths stay relative, so that moving a study with its results reruns nothing.
    return str(path) if folder is None else plain_path(os.path.normpath(Path(folder, path)))


def _file_or_array(value: Any, info: ValidationInfo) -> Any:
    return value if hasattr(value, "shape") else _located(value, info)


Number = Annotated[float, BeforeValidator(_number)]
Integer = Annotated[int, BeforeValidator(_number)]
Positive = Annotated[Number, Field(gt=0)]
Count = Annotated[Integer, Field(ge=1)]
Share = Annotated[Number, Field(gt=0, le=1)]
Seed = Annotated[Integer, Field(ge=0, lt=2**63)]
Generations = Annotated[Number, Field(ge=0, le=1e15)]
OneOrMore = Annotated[list[Item], BeforeValidator(listed), Field(min_length=1)]
InputFile = Annotated[str, PlainValidator(_located, json_schema_input_type=str)]
FileOrArray = Annotated[Any, PlainValidator(_file_or_array, json_schema_input_type=str)]
