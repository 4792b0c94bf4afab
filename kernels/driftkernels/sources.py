"""Digests of source code, so that compiled code and results can follow the code that made them."""

import ast
import functools
import hashlib
import importlib.util
from collections.abc import Callable, Iterable
from pathlib import Path


def digest(modules: Iterable[str], watched: Callable[[str], bool]) -> str:
    """A digest of these modules and of every watched module that they import, however indirectly."""
    found: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and watched(module) and (file := source_file(module)):
            found[module], imports = _read(file)
            waiting += imports
    return hashlib.sha256(b"".join(found[module] for module in sorted(found))).hexdigest()[:16]


@functools.cache
def source_file(module: str) -> Path | None:
    """Where a module's code is, found without importing it."""
    package, *parts = module.split(".")
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin:
        return None
    path = Path(spec.origin).parent.joinpath(*parts)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@functools.cache
def _read(file: Path) -> tuple[bytes, list[str]]:
    text = file.read_bytes()
    imports = []
    waiting: list[ast.AST] = [ast.parse(text)]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif not isinstance(node, ast.expr):
            waiting += ast.iter_child_nodes(node)
    return text, imports
