"""A landscape as an electrical network, which is what a reversible walk is.

Cells a and b are joined by the conductance K(a) K(b) D(a, b). Sums here run in a fixed order, and use only
operations that IEEE 754 defines exactly, so every processor and any number of threads give the same bits.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64

from driftkernels import threads
from driftkernels.arrays import end_to_end
from driftkernels.compiled import cpu_kernel, cpu_loop, inlined

WORTH_A_THREAD = 1 << 18  # edges
MIDDLE = 1 << 31  # added to a coordinate, so that none is negative

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # each once: its two nodes and its conductance
Rows = tuple[np.ndarray, np.ndarray, np.ndarray]  # the starts, targets and conductances of a CSR matrix


class NoLadder(ValueError):
    """A landscape that only the exact engine can run."""


class Graph(NamedTuple):
    starts: np.ndarray
    targets: np.ndarray
    conductance: np.ndarray  # a lineage takes an edge at the rate conductance / mass
    mass: np.ndarray
    births: np.ndarray  # it speciates at the rate speciation * births / mass
    contact: np.ndarray  # a resistance: two lineages in a node merge at the rate 1 / (contact * mass)
    place: np.ndarray  # on the Z-order curve

    @property
    def nodes(self) -> int:
        return len(self.mass)

    def degrees(self) -> np.ndarray:
        """Each node's conductance to all others."""
        sums = np.empty(self.nodes)
        each_span(_row_sums, self.spans(), self.starts, self.conductance, sums)
        return sums

    def spans(self) -> list[slice]:
        return even_spans(self.starts)


def habitat_of(demes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.nonzero`, whose arrays are not contiguous and so would compile every kernel again."""
    return np.divmod(np.flatnonzero(demes), demes.shape[1])


def even_spans(starts: np.ndarray) -> list[slice]:
    """Ranges of rows with about equally many entries, for the threads."""
    ends = [span.stop for span in threads.spans(int(starts[-1]), WORTH_A_THREAD)]
    cuts = [0, *np.searchsorted(starts, ends[:-1]).tolist(), len(starts) - 1]
    return [slice(*pair) for pair in zip(cuts, cuts[1:], strict=False)]


def each_span(kernel: Callable[..., Any], spans: list[slice], *arguments: Any) -> list[Any]:
    """On the threads, a kernel whose last two arguments are a span's start and stop."""
    return threads.each(lambda span: kernel(*arguments, span.start, span.stop), spans)


def rows_from(kernel: Callable[..., Rows], spans: list[slice], *arguments: Any) -> Rows:
    """A matrix from the lengths, targets and conductances of each span's rows."""
    lengths, targets, conductance = map(end_to_end, zip(*each_span(kernel, spans, *arguments), strict=True))
    return np.concatenate([[0], np.cumsum(lengths)]), targets, conductance


def grouped(owners: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each group starts in a list of all members, and that list."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=groups))])
    return starts, _members(owners, starts.copy())


@cpu_kernel
def _members(owners: np.ndarray, free: np.ndarray) -> np.ndarray:
    members = np.empty(len(owners), np.int32)
    for member in range(len(owners)):
        members[free[owners[member]]] = member
        free[owners[member]] += 1
    return members


@cpu_loop
def _row_sums(starts: np.ndarray, values: np.ndarray, sums: np.ndarray, first: int, end: int) -> None:
    for row in range(first, end):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry]
        sums[row] = total


@inlined
def _spread(word: int) -> int:
    bits = uint64(uint32(word))
    bits = (bits | bits << uint64(16)) & uint64(0x0000FFFF0000FFFF)
    bits = (bits | bits << uint64(8)) & uint64(0x00FF00FF00FF00FF)
    bits = (bits | bits << uint64(4)) & uint64(0x0F0F0F0F0F0F0F0F)
    bits = (bits | bits << uint64(2)) & uint64(0x3333333333333333)
    return (bits | bits << uint64(1)) & uint64(0x5555555555555555)


@inlined
def place_of(x: int, y: int, x_bits: int, y_bits: int) -> int:
    """The place on the Z-order curve of a cell's block, which is 2**x_bits by 2**y_bits cells."""
    return _spread((x + MIDDLE) >> x_bits) | _spread((y + MIDDLE) >> y_bits) << uint64(1)


@cpu_kernel
def places(x: np.ndarray, y: np.ndarray, x_bits: int, y_bits: int) -> np.ndarray:
    found = np.empty(len(x), np.uint64)
    for at in range(len(x)):
        found[at] = place_of(x[at], y[at], x_bits, y_bits)
    return found
