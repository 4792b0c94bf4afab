"""A part of a configuration that remembers which of its fields were read, so that none is lost silently."""

from collections.abc import Iterator
from typing import Any

from driftlab.necsim.ron import Node
from driftlab.runtime.errors import InputError
from driftlab.study.mistakes import nearest

# The other spellings that necsim-rust accepts, or once did, for a field and for a variant.
FIELD_ALIASES = {
    "speciation": ("speciation_probability_per_generation",),
    "sample": ("sample_percentage",),
    "rng": ("randomness",),
    "log": ("event_log",),
    "migration": ("migration_probability_per_generation",),
    "habitat": ("habitat_map",),
    "dispersal": ("dispersal_map",),
    "turnover": ("turnover_map", "turnover_rate"),
    "mode": ("loading_mode",),
    "shape_u": ("u",),
    "tail_p": ("p",),
}
VARIANT_ALIASES = {
    "Gaussian": "Normal",
    "Extent": "Rectangle",
    "Rate": "Uniform",
    "UniformRate": "Uniform",
    "Classical": "Gillespie",
    "SkippingGillespie": "EventSkipping",
    "Cuda": "CUDA",
    "SpatiallyExplicitUniformTurnover": "SpatiallyExplicit",
    "SpatiallyExplicitTurnoverMap": "SpatiallyExplicit",
}


class Settings:
    def __init__(self, node: Node, key: str, notes: list[str]) -> None:
        self.node, self.key, self.notes = node, key, notes
        self._read: dict[str | int, Settings] = {}
        self._explained = False
        self._known: list[str] = []

    def get(self, field: str) -> "Settings | None":
        """A field by any of its spellings, unless it is absent or `None`."""
        self._known.append(field)
        given = [name for name in (field, *FIELD_ALIASES.get(field, ())) if name in self.node.fields]
        if not given:
            return None
        part = self._part(given[-1], self.node.fields[given[-1]])
        if len(given) > 1:
            raise part.mistake(f"is another spelling of `{given[0]}`, which is given too; keep one")
        return None if part.node.name == "None" else part

    def __getitem__(self, field: str) -> "Settings":
        if part := self.get(field):
            return part
        raise self.mistake(f"lacks the field `{field}`; add it")

    def items(self, count: int | None = None) -> list["Settings"]:
        if self.node.value is not None or self.node.fields or count not in (None, len(self.node.items)):
            raise self.mistake(f"should hold {count} value(s) in brackets" if count else "should be a list")
        return [self._part(at, node) for at, node in enumerate(self.node.items)]

    def _part(self, key: str | int, node: Node) -> "Settings":
        return self._read.setdefault(key, Settings(node, f"{self.key}.{key}".lstrip("."), self.notes))

    def variant(self, *names: str) -> str:
        if (name := VARIANT_ALIASES.get(self.node.name, self.node.name)) not in names:
            raise self.mistake(f"is not known here; {nearest(self.node.name, list(names))}")
        return name

    def number(self) -> float:
        return self._value(int | float, "a number")

    def integer(self) -> int:
        return self._value(int, "a whole number")

    def text(self) -> str:
        return self._value(str, "text in double quotes")

    def _value(self, kind: Any, what: str) -> Any:
        if not isinstance(self.node.value, kind):
            raise self.mistake(f"should be {what}")
        return self.node.value

    def mistake(self, problem: str) -> InputError:
        return InputError(f"{self.node.place}: {self} {problem}")

    def note(self, remark: str) -> None:
        self.notes.append(f"{self}: {remark}")

    def leave(self, reason: str) -> None:
        """Report this setting, with all that it holds, as not carried over."""
        self._explained = True
        self.note(f"not carried over; {reason}")

    def leave_fields(self, fields: tuple[str, ...], reason: str) -> None:
        self._known += fields
        for field in fields:
            if field in self.node.fields:
                self._part(field, self.node.fields[field]).leave(reason)

    def unread(self) -> Iterator[tuple["Settings", str]]:
        """Each part that nobody has asked for, and what may have been meant."""
        parts: list[tuple[str | int, Node]] = [*self.node.fields.items(), *enumerate(self.node.items)]
        for key, node in [] if self._explained else parts:
            if key in self._read:
                yield from self._read[key].unread()
            else:
                yield self._part(key, node), nearest(key, self._known) if self._known else "remove it"

    def __str__(self) -> str:
        value = str(self.node)
        value = value if len(value) <= 70 else f"{self.node.name}(...)"
        return f"`{self.key}: {value}`" if self.key else "the configuration"
