"""CPU threads for kernels that release the GIL.

A plain pool, not numba's `parallel=True`, which compiles several times slower and spins while it waits.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_limit: ContextVar[int] = ContextVar("threads", default=int(os.environ.get("NUMBA_NUM_THREADS") or cores()))


def count() -> int:
    """Threads that kernels use: all cores, unless NUMBA_NUM_THREADS or `limit` says otherwise."""
    return _limit.get()


@contextlib.contextmanager
def limit(threads: int) -> Iterator[None]:
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has the pool but not its threads


def each(work: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """`work` of every task, in the tasks' order."""
    tasks = list(tasks)
    if len(tasks) < 2 or count() == 1:
        return [work(task) for task in tasks]
    return list(_pool(count()).map(work, tasks))


def spans(items: int, least: int = 1, per_thread: int = 1) -> list[slice]:
    """Even slices of range(items) to share among the threads, of `least` items or more where possible."""
    parts = max(1, min(count() * per_thread, items // least))
    return [slice(items * part // parts, items * (part + 1) // parts) for part in range(parts)]
