"""Walker's alias tables, which draw from any discrete distribution with one look-up."""

import numpy as np
from numba import uint32, uint64

from driftkernels.compiled import cpu_kernel, inlined
from driftkernels.portable import wide_product
from driftkernels.random import high, joined


@cpu_kernel
def alias_table(weights: np.ndarray) -> np.ndarray:
    """For each column, the 32-bit chance of keeping it above the column to take otherwise.

    Only sums, products and quotients in a fixed order go into it, so every processor builds the same.
    """
    size, total = len(weights), 0.0
    for weight in weights:
        total += weight
    share, table = np.empty(size), np.empty(size, np.uint64)
    queue, poor, rich = np.empty(size, np.int64), 0, size  # under-full columns from the front, others behind
    for column in range(size):
        share[column], table[column] = weights[column] / total * size, uint64(column)
        if share[column] < 1.0:
            queue[poor], poor = column, poor + 1
        else:
            queue[rich - 1], rich = column, rich - 1
    while poor and rich < size:
        taker, giver = queue[poor - 1], queue[rich]
        table[taker] = joined(uint32(share[taker] * 2.0**32), giver)
        share[giver] = (share[giver] + share[taker]) - 1.0
        if share[giver] < 1.0:
            queue[poor - 1], rich = giver, rich + 1
        else:
            poor -= 1
    return table


@inlined
def pick(table: np.ndarray, bits: int) -> int:
    """A column, from 32 random bits."""
    column, rest = wide_product(uint32(bits), uint32(len(table)))
    entry = table[column]
    return column if rest < high(entry) else uint32(entry)
