"""A part of a configuration that remembers which of its fields were read, so that none is lost silently."""

from collections.abc import Iterator
from typing import Any

from driftlab.necsim.ron import Node
from driftlab.runtime.errors import InputError
from driftlab.study.mistakes import nearest


class Settings:
    def __init__(self, node: Node, key: str, notes: list[str]) -> None:
        self.node, self.key, self.notes = node, key, notes
        self._read: dict[str | int, Settings] = {}
        self._explained = False

    def get(self, field: str) -> "Settings | None":
        """A field, unless it is absent or `None`."""
        if field not in self.node.fields:
            return None
        part = self._part(field, self.node.fields[field])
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
        if self.node.name not in names:
            raise self.mistake(f"is not known here; {nearest(self.node.name, list(names))}")
        return self.node.name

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
        for field in fields:
            if field in self.node.fields:
                self._part(field, self.node.fields[field]).leave(reason)

    def unread(self) -> Iterator["Settings"]:
        parts: list[tuple[str | int, Node]] = [*self.node.fields.items(), *enumerate(self.node.items)]
        for key, node in [] if self._explained else parts:
            if key in self._read:
                yield from self._read[key].unread()
            else:
                yield self._part(key, node)

    def __str__(self) -> str:
        value = str(self.node)
        value = value if len(value) <= 70 else f"{self.node.name}(...)"
        return f"`{self.key}: {value}`" if self.key else "the configuration"
