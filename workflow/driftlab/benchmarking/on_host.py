"""The CPU's counterparts of the functions in `on_device`, for arrays of bytes."""

import numpy as np

from driftkernels import threads
from driftlab.runtime.memory import usable_memory


def fill(array: np.ndarray, byte: int) -> None:
    as_bytes(array)[:] = byte


def as_bytes(array: np.ndarray) -> np.ndarray:
    return array.view(np.uint8)


def copy(target: np.ndarray, source: np.ndarray) -> None:
    threads.each(lambda part: np.copyto(target[part], source[part]), threads.spans(len(source), 1 << 20))


def repeated(pattern: np.ndarray, length: int) -> np.ndarray:
    return np.resize(pattern, length)


def repeats(data: np.ndarray, pattern: np.ndarray) -> bool:
    pieces = (data[start : start + len(pattern)] for start in range(0, len(data), len(pattern)))
    return all(np.array_equal(piece, pattern[: len(piece)]) for piece in pieces)


def free_bytes() -> int:
    return usable_memory()
