"""Sums by key on either back end, through a hash table that grows until it has room."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from driftkernels.arrays import on_backend, on_host, zeros
from driftkernels.atomics import atomic_add, compare_and_swap
from driftkernels.backend import Backend
from driftkernels.compiled import inlined
from driftkernels.loops import Loop
from driftkernels.random import mix

DIGEST, SUM, KEY = range(3)  # a row of the table, whose key has four words
ROW = KEY + 4
FIRST_ROWS, MOST_PROBES = 1 << 16, 128


class Table(NamedTuple):
    words: np.ndarray  # row after row; their number is a power of two
    full: np.ndarray  # one flag


@inlined
def add(table: Table, amount: int, a: int, b: int, c: int, d: int) -> None:
    """To the sum of the key (a, b, c, d). Keys are told apart by 63 bits of their digests."""
    words, key = table.words, (uint64(a), uint64(b), uint64(c), uint64(d))
    digest = mix(mix(mix(mix(key[0]) + key[1]) + key[2]) + key[3]) | uint64(1)
    mask = uint64(len(words) // ROW - 1)
    for probe in range(0 if table.full[0] else MOST_PROBES):
        row = ((digest >> uint64(1)) + uint64(probe) & mask) * uint64(ROW)
        holder = words[row]
        if not holder:
            holder = compare_and_swap(words, row, uint64(0), digest)
        if not holder:
            for word in range(4):
                words[row + uint64(KEY + word)] = key[word]
        if not holder or holder == digest:
            atomic_add(words, row + uint64(SUM), uint64(amount))
            return
    table.full[0] = 1


def sums_of(loop: Loop, backend: Backend, count: int, *arguments: Any) -> tuple[np.ndarray, np.ndarray]:
    """Run `loop(index, table, *arguments)`, whose turns `add` to the table.

    It gives the keys in order, as a row for each of their four words, and their sums.
    """
    arguments, rows = on_backend(backend, arguments), min(FIRST_ROWS, 1 << (4 * count).bit_length())
    while True:
        table = Table(zeros(backend, rows * ROW, np.uint64), zeros(backend, 1, np.int64))
        loop(backend, count, table, *arguments)
        if not on_host(table.full)[0]:
            break
        rows *= 4
    found = on_host(table.words).reshape(rows, ROW)
    found = found[found[:, DIGEST] != 0]
    found = found[np.lexsort(found[:, KEY:].T[::-1])]
    return np.ascontiguousarray(found[:, KEY:].T), found[:, SUM].astype(np.int64)
