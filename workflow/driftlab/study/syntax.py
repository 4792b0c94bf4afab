"""A study file's YAML 1.2, with the line of any mistake in it."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.study.base import SWITCH_WORDS

SYNTAX_REMEDY = (
    "; check brackets, colons and indentation (no tabs), and put text that holds a colon or a backslash in "
    "single quotes"
)
DEEPEST = 50
MOST_VALUES = 1_000_000
TOO_DEEP = f"it is nested more than {DEEPEST} deep; check its brackets, and that no alias holds itself"
# No model says which of these keys' values are switches, so there a bare `no` is one, as in YAML 1.1.
FREE_KEYS = {"extra", "settings"}


class _Refusal(MarkedYAMLError):
    """A mistake whose problem includes its remedy."""

    def __init__(self, problem: str, node: Node) -> None:
        super().__init__(problem=problem, problem_mark=node.start_mark)


class _Constructor(SafeConstructor):
    def construct_document(self, node: Node) -> Any:
        _count_values(node, 0, False, {})
        return super().construct_document(node)


def _count_values(node: Node, depth: int, free: bool, counted: dict[tuple[Node, int], int]) -> int:
    """Check a node, and count its values as they will be once every alias is written out."""
    if depth > DEEPEST:
        raise _Refusal(TOO_DEEP, node)
    if isinstance(node, ScalarNode):
        if free and not node.style and not node.value.isupper() and node.value.lower() in SWITCH_WORDS:
            node.tag = "tag:yaml.org,2002:bool"
        return 1
    if (node, depth) not in counted:
        if isinstance(node, MappingNode):
            _check_keys(node)
            parts = [(value, free or _is_free(key.value)) for key, value in node.value]
        else:
            parts = [(value, free) for value in node.value]
        counted[node, depth] = 1 + sum(_count_values(part, depth + 1, on, counted) for part, on in parts)
    if counted[node, depth] > MOST_VALUES:
        raise _Refusal(
            f"with its aliases written out it has over {MOST_VALUES:,} values; use fewer aliases", node
        )
    return counted[node, depth]


def _is_free(dotted_key: str) -> bool:
    return not FREE_KEYS.isdisjoint(dotted_key.split("."))


def _check_keys(mapping: MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, ScalarNode):
            raise _Refusal(f"a list or mapping stands where a key should{SYNTAX_REMEDY}", key)
        if key.value in seen:
            raise _Refusal(f"duplicate key `{key.value}`; keep one", key)
        seen.add(key.value)


def read_yaml(path: PathLike) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)  # the C parser reads YAML 1.1
    yaml.Constructor = _Constructor
    try:
        raw = yaml.load(Path(path).read_text("utf-8"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `driftlab init FOLDER` writes a study.") from None
    except RecursionError:
        raise InputError(f"{path}: {TOO_DEEP}") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        began = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        remedy = "" if isinstance(error, _Refusal) else SYNTAX_REMEDY
        raise InputError(f"{path}, line {line}: {error.problem}{began}{remedy}") from None
    except (YAMLError, UnicodeError) as error:
        raise InputError(
            f"{path} is not UTF-8 text ({str(error).splitlines()[0]}); save it as UTF-8"
        ) from None
    except (ValueError, KeyError) as error:
        raise InputError(
            f"{path} has an impossible date or value ({error}); mend it, or put it in quotes"
        ) from None
    if not isinstance(raw, dict):
        raise InputError(f"{path} holds no study: it should have keys such as `experiments:`")
    return raw
