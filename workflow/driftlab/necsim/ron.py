"""A reader of Rusty Object Notation that keeps each value's position.

The python-ron package gives no position, lets a duplicate field pass, rounds 64-bit seeds, and rejects
`1_000` and nested comments.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from driftlab.runtime.errors import InputError

DEEPEST = 64
TOKEN = re.compile(
    r"""(?P<skip>\s+|//[^\n]*|\#!\[[^\]]*\])
    |(?P<text>"(?:[^"\\]|\\.)*"|r(?P<hashes>\#*)".*?"(?P=hashes))
    |(?P<integer>[+-]?(?:0x[\da-fA-F_]{1,40}|0o[0-7_]{1,40}|0b[01_]{1,80}|\d[\d_]{0,40})(?![\w.]))
    |(?P<float>[+-]?(?:\d[\d_]*+\.?[\d_]*+|\.\d[\d_]*+)(?:[eE][+-]?\d++)?(?![\w.]))
    |(?P<name>[A-Za-z_]\w*)
    |(?P<mark>[()\[\]:,])""",
    re.VERBOSE | re.DOTALL,
)
COMMENT_MARK = re.compile(r"/\*|\*/")
ESCAPE = re.compile(r"\\(?:u\{([\da-fA-F]{1,5})\}|(.))", re.DOTALL)
ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "'": "'", "\\": "\\", "/": "/"}


class Token(NamedTuple):
    kind: str
    text: str
    place: str


@dataclass
class Node:
    """A number or text (`value`), or else a struct, tuple, list or bare name."""

    place: str  # the file, line and column
    value: Any = None
    name: str = ""
    fields: dict[str, "Node"] = field(default_factory=dict)
    items: list["Node"] = field(default_factory=list)

    def __str__(self) -> str:
        if self.value is not None:
            return repr(self.value)
        parts = [*map(str, self.items), *(f"{key}: {node}" for key, node in self.fields.items())]
        return f"{self.name}({', '.join(parts)})" if parts or not self.name else self.name


def parse(text: str, file: str) -> Node:
    tokens = list(_tokens(text, file))[::-1]
    if len(tokens) > 2 and tokens[-2].text == ":":  # rustcoalescence adds missing outer brackets too
        end, *rest = tokens
        tokens = [end, Token("mark", ")", end.place), *rest, Token("mark", "(", rest[-1].place)]
    node = _value(tokens, 0)
    if tokens[-1].kind != "end":
        raise _unexpected(tokens[-1], "the end of the file")
    return node


def _tokens(text: str, file: str) -> Iterator[Token]:
    line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def place(at: int) -> str:
        line = bisect.bisect_right(line_starts, at)
        return f"{file}, line {line}, column {at - line_starts[line - 1] + 1}"

    at = 0
    while at < len(text):
        if text.startswith("/*", at):
            at = _comment_end(text, at, place(at))
        elif match := TOKEN.match(text, at):
            if match.lastgroup != "skip":
                yield Token(str(match.lastgroup), match[0], place(at))
            at = match.end()
        else:
            word = text[at : at + 30].split()[0]
            remedy = "close the quotation" if word[0] == '"' else "correct or remove it"
            raise InputError(f"{place(at)}: {word!r} is not a value or a name; {remedy}")
    yield Token("end", "", place(len(text.rstrip())))


def _comment_end(text: str, start: int, place: str) -> int:
    depth = 0
    for mark in COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise InputError(f"{place}: this comment never ends; close it with */")


def _unexpected(token: Token, expected: str) -> InputError:
    found = "the end of the file" if token.kind == "end" else f"`{token.text:.40}`"
    return InputError(f"{token.place}: expected {expected}, but found {found}; check commas and brackets")


def _value(tokens: list[Token], depth: int) -> Node:
    """Takes one value off the end of `tokens`."""
    token = tokens.pop()
    if token.kind in ("text", "integer", "float"):
        return Node(token.place, _scalar(token))
    if depth > DEEPEST:
        raise InputError(f"{token.place}: brackets nest over {DEEPEST} deep; check that they are closed")
    node = Node(token.place, name=token.text if token.kind == "name" else "")
    if node.name and tokens[-1].text != "(":
        return node
    opening = tokens.pop() if node.name else token
    if opening.text not in ("(", "["):
        raise _unexpected(token, "a value")
    closing = ")" if opening.text == "(" else "]"
    while tokens[-1].text != closing:
        if closing == ")" and tokens[-1].kind == "name" and tokens[-2].text == ":" and not node.items:
            key, _ = tokens.pop(), tokens.pop()
            if key.text in node.fields:
                raise InputError(f"{key.place}: duplicate field `{key.text}`; keep one")
            node.fields[key.text] = _value(tokens, depth + 1)
        elif node.fields:
            raise _unexpected(tokens[-1], "a field's name and `:`, or `)`")
        else:
            node.items.append(_value(tokens, depth + 1))
        if tokens[-1].text == ",":
            tokens.pop()
        elif tokens[-1].text != closing:
            raise _unexpected(tokens[-1], f"`,` or `{closing}`")
    tokens.pop()
    return _unwrapped(node)


def _unwrapped(node: Node) -> Node:
    """RON lets `Some(x)` stand for x, and `Name((a: 1))` for `Name(a: 1)`."""
    if len(node.items) != 1 or not node.name:
        return node
    inner = node.items[0]
    if node.name == "Some":
        return inner
    return Node(node.place, name=node.name, fields=inner.fields) if inner.fields and not inner.name else node


def _scalar(token: Token) -> int | float | str:
    def unescaped(escape: re.Match[str]) -> str:
        if not escape[1] and escape[2] not in ESCAPED:
            raise InputError(f"{token.place}: `{escape[0]}` is not an escape; write a backslash as \\\\")
        return chr(int(escape[1], 16)) if escape[1] else ESCAPED[escape[2]]

    if token.kind == "text":
        raw = token.text.startswith("r")
        return token.text[1:].strip("#")[1:-1] if raw else ESCAPE.sub(unescaped, token.text[1:-1])
    digits = token.text.replace("_", "")
    try:
        return (
            float(digits) if token.kind == "float" else int(digits, 0 if re.search("[xob]", digits) else 10)
        )
    except ValueError:
        raise InputError(f"{token.place}: `{token.text}` has no digits; complete the number") from None
