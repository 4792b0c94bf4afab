"""Compiling for the CPU, and a cache of compiled code that cannot go stale.

numba's own cache watches only the file that defines a kernel, not its helpers, and its index can be mixed
up by two jobs that compile at once. Here each entry is one file, named by all that went into it.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching, serialize, types
from numba.extending import register_jitable

from driftkernels import sources

LIBRARIES = ("builtins", "math", "numba", "numba_cuda", "numpy", "operator")


def cache_folder() -> Path:
    return Path(os.environ.get("DRIFTLAB_CACHE") or platformdirs.user_cache_dir("driftlab"))


def inlined(function: Callable[..., Any]) -> Any:
    """A helper for CPU and CUDA kernels that never remains a call, which would keep a loop from SIMD."""
    return register_jitable(forceinline=True)(function)


def cpu_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile for the CPU: cached, without the GIL, and with no checks for division by zero."""
    return cached(numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options))


def cpu_helper(function: Callable[..., Any], **options: Any) -> Any:
    """Compile what only kernels call. Its wrappers for Python and C would take as long again."""
    return numba.njit(
        function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )


def cpu_loop(function: Callable[..., Any]) -> Any:
    """A `cpu_kernel` that allocates nothing, and so need not count references to its arrays."""
    return cpu_kernel(function, _nrt=False)


def cached(dispatcher: Any, kind: Any = caching.FunctionCache) -> Any:
    """Keep a numba or numba.cuda function's machine code on disk, unless it involves a user's code."""
    if _is_ours(dispatcher.py_func.__module__ or ""):
        dispatcher._cache = _located_here(kind)(dispatcher.py_func)
        dispatcher._cache._cache_file = _Entries(dispatcher)
    return dispatcher


class _Locator:
    """numba's own locators refuse to work where they can write neither beside the source nor at home."""

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls()

    def get_cache_path(self) -> str:
        return str(cache_folder() / "kernels")

    def ensure_cache_path(self) -> None:
        """`_Entries` makes the folder, and does without it if it must."""

    def get_source_stamp(self) -> None:
        """An entry's name covers the source."""

    def get_disambiguator(self) -> str:
        return ""


@functools.cache
def _located_here(kind: Any) -> Any:
    """A kind of numba cache, with `_Locator` as its only locator."""

    class Storage(kind._impl_class):
        _locator_classes = [_Locator]

    class Cache(kind):
        _impl_class = Storage

    return Cache


class _Entries:
    """Stands in for numba's IndexDataCacheFile."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher

    def load(self, key: tuple[Any, ...]) -> Any:
        path = self._path(key)
        try:
            return pickle.loads(path.read_bytes()) if path else None
        except (OSError, EOFError, pickle.UnpicklingError):
            return None

    def save(self, key: tuple[Any, ...], data: Any) -> None:
        if path := self._path(key):
            temporary = path.with_suffix(f".{os.urandom(8).hex()}")
            with contextlib.suppress(OSError):  # a full or read-only cache only costs time
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary.write_bytes(serialize.dumps(data))
                temporary.replace(path)

    def flush(self) -> None:
        """Entries are never out of date, so there is nothing to forget."""

    def _path(self, key: tuple[Any, ...]) -> Path | None:
        signature, machine = key[:2]
        modules: set[str] = set()
        description = _describe((self.dispatcher, signature), modules)
        if not all(_is_ours(module) or module.split(".")[0] in LIBRARIES for module in modules):
            return None
        versions = numba.__version__, np.__version__, sys.version, machine, key[2:-1]
        name = hashlib.sha256(repr((description, versions, sources.digest(modules, _is_ours))).encode())
        return cache_folder() / "kernels" / f"{self.dispatcher.py_func.__name__}-{name.hexdigest()[:32]}"


def _is_ours(module: str) -> bool:
    return module.split(".")[0] == "driftkernels"


def _describe(thing: Any, modules: set[str]) -> Any:
    """What compiled code takes from `thing`, alike in every process. Its code's homes join `modules`."""
    if hasattr(thing, "py_func"):
        return _describe(thing.py_func, modules), repr(sorted(thing.targetoptions.items()))
    if inspect.isfunction(thing):
        modules.add(thing.__module__ or "")
        captured = [cell.cell_contents for cell in thing.__closure__ or ()], thing.__defaults__
        return thing.__module__, _position(thing), _describe(captured, modules)
    if isinstance(thing, types.BaseTuple):
        return _describe([getattr(thing, "instance_class", None), *thing.types], modules)
    if isinstance(thing, types.Dispatcher):
        return _describe(thing.dispatcher, modules)
    if isinstance(thing, tuple | list):
        return [type(thing).__name__, *(_describe(item, modules) for item in thing)]
    if isinstance(thing, np.ndarray):
        return thing.dtype, thing.shape, thing.tobytes()
    if inspect.isclass(thing):
        modules.add(thing.__module__)
    if " at 0x" in repr(thing):
        modules.add("an object with no lasting name")
    return repr(thing)


def _position(function: Any) -> list[Any]:
    # Columns too, since lambdas can share a line.
    return list(function.__code__.co_positions())
