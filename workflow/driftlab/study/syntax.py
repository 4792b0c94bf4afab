"""A study file's YAML, with the line of any mistake in it."""

from pathlib import Path
from typing import Any

import yaml

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike

SYNTAX_REMEDY = (
    "; check brackets, colons and indentation (no tabs), and put text that holds a colon or a backslash in "
    "single quotes"
)


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"duplicate key `{key.value}`; keep one", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: PathLike) -> dict[str, Any]:
    try:
        raw = yaml.load(Path(path).read_text("utf-8"), _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `driftlab init FOLDER` writes a study.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        began = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        remedy = "" if "duplicate" in str(error.problem) else SYNTAX_REMEDY
        raise InputError(f"{path}, line {line}: {error.problem}{began}{remedy}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(
            f"{path} is not UTF-8 text ({str(error).splitlines()[0]}); save it as UTF-8"
        ) from None
    except ValueError as error:
        raise InputError(f"{path} has an impossible date ({error}); mend it, or put it in quotes") from None
    if not isinstance(raw, dict):
        raise InputError(f"{path} holds no study: it should have keys such as `experiments:`")
    return raw
