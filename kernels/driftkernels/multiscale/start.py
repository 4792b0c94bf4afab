"""The first generations of a landscape that is sampled all over, drawn at once for each large cell.

While every cell holds many lineages, those that leave it are replaced by as many that arrive. So their number
and the sizes of their families are as in Kingman's coalescent for the cell alone. Where their descendants
live is not, which is why this start serves only for abundances.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels import threads
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.coalescence.lineages import KEY, LINEAGE, SPECIATED
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.state import State
from driftkernels.coalescence.timeline import Time
from driftkernels.compiled import cpu_kernel
from driftkernels.multiscale.graph import each_span, end_to_end
from driftkernels.multiscale.plane import LN_4, LOG2_E
from driftkernels.portable import exp2, log2, rounded, sincos_turn
from driftkernels.random import chain, hashed, mix, unit

FEWEST = 16  # ancestors in the mean cell
MOST_DRIFT = 0.1  # the share of lineages by which dispersal would have shifted their distribution meanwhile
WORTH_IT = 4  # individuals for each ancestor
STREAM = np.uint64(4 << 56)  # beside those of the fix-ups


class Start(NamedTuple):
    generations: float
    ancestors: int  # about as many in the mean cell
    cells: np.ndarray
    sampled: np.ndarray
    demes: np.ndarray
    turnover: np.ndarray

    def state(self, runs: np.ndarray, speciation: np.ndarray, first: int, end: int) -> State:
        """Of these cells, when they are numbered run by run."""
        spans = [slice(first + span.start, first + span.stop) for span in threads.spans(end - first, 1024)]
        species, live = zip(*each_span(_draw, spans, self, runs, speciation), strict=True)
        words = end_to_end([part.view(np.uint64) for part in (*species, *live)])
        return State(Time(0, 0), words.view(LINEAGE), sum(map(len, species)), None)


def start_for(landscape: object, sample: Sample, drift: float) -> Start | None:
    """None where it would be wrong or save little. `drift` is the ladder's."""
    if not isinstance(landscape, KernelMap | MatrixMap) or drift == math.inf:
        return None
    habitat = landscape.demes > 0
    if not sample.size >= WORTH_IT * FEWEST * (count := np.count_nonzero(habitat)):
        return None
    x, y, sampled = sample.cells()
    demes, everybody = landscape.demes[y, x], int(landscape.demes.sum())
    share = sample.size / everybody
    # Cells that are too small for a fraction to reach may be missed, but no others.
    if np.abs(sampled - share * demes).max() > 2 or (everybody - demes.sum()) * share > 2 * (count - len(x)):
        return None
    turnover = np.broadcast_to(landscape.turnover, habitat.shape)[y, x].astype(float)
    lasting = float(np.cumsum(demes / turnover)[-1]) / count  # ancestors in the mean cell, times generations
    generations = min(lasting / FEWEST, MOST_DRIFT / drift if drift else math.inf)
    if WORTH_IT * lasting / generations * count > sample.size:
        return None
    return Start(
        generations, math.ceil(lasting / generations), cells_at(x, y), sampled, demes.astype(float), turnover
    )


@cpu_kernel
def _draw(
    start: Start, runs: np.ndarray, speciation: np.ndarray, first: int, end: int
) -> tuple[np.ndarray, np.ndarray]:
    """The young species and the ancestors. Hoppe's urn deals them the sampled individuals."""
    species, live = np.empty(64, LINEAGE), np.empty(64 + (end - first) * start.ancestors, LINEAGE)
    ended = living = 0
    for number in range(first, end):
        run, at = divmod(number, len(start.cells))
        cell, deme, chance = start.cells[at], start.demes[at], speciation[run % len(speciation)]
        bits, theta = hashed(cell, STREAM, runs[run, KEY]), deme * chance / max(1 - chance, 1e-9)
        time = start.generations * start.turnover[at] * max(1 - chance, 1e-9) / deme
        ancestors, bits = _ancestors(start.sampled[at], theta, time, bits)
        left, live = start.sampled[at] - ancestors, _with_room(live, living + ancestors)
        for level in range(ancestors):
            more, bits = _family(left, ancestors - 1 - level + theta, bits)
            _put(live, living, cell, uint64(level), run, 1 + more, cell)
            left, living = left - more, living + 1
        while left:
            more, bits = _family(left - 1, theta, bits)
            species, bits = _with_room(species, ended + 1), chain(*bits)
            _put(species, ended, bits[0], bits[1], run | SPECIATED, 1 + more, cell)
            left, ended = left - 1 - more, ended + 1
    return species[:ended], live[:living]


@cpu_kernel
def _with_room(lineages: np.ndarray, count: int) -> np.ndarray:
    if count <= len(lineages):
        return lineages
    larger = np.empty(2 * count, LINEAGE)
    for at in range(len(lineages)):
        larger[at] = lineages[at]
    return larger


@cpu_kernel
def _put(lineages: np.ndarray, at: int, cell: int, level: int, run: int, size: int, home: int) -> None:
    one = lineages[at]
    one["cell"], one["level"], one["run"] = cell, level, run
    one["size"], one["signature"] = size, uint64(size) * mix(home)


@cpu_kernel
def _ancestors(count: int, theta: float, time: float, bits: tuple[int, int]) -> tuple[int, tuple[int, int]]:
    """Lineages left after a time, where k of them lose one at the rate k (k - 1 + theta).

    The many short waits at first are replaced by their mean, which leaves out a 64th of the variance.
    """
    if count > 4 / time + 8:
        few, extra = int64(4 / time + 8), theta - 1 if abs(theta - 1) > 1e-3 else 1e-3
        time -= log2((1 + extra / (few + 0.5)) / (1 + extra / (count + 0.5))) / (LOG2_E * extra)
        count = few
    while count:
        bits = chain(*bits)
        time += log2(unit(bits[0])) / (LOG2_E * count * (count - 1 + theta))
        if time < 0:
            break
        count -= 1
    return count, bits


@cpu_kernel
def _family(draws: int, others: float, bits: tuple[int, int]) -> tuple[int, tuple[int, int]]:
    """How many of these draws from an urn go to a colour of weight 1, beside others of this weight."""
    bits = chain(*bits)
    missed = exp2(max(log2(unit(bits[0])) / others, -1000.0))
    rare = min(missed, 1 - missed)
    if draws * rare > 32:  # the binomial distribution is all but normal
        bits = chain(*bits)
        spread = math.sqrt(-LN_4 * log2(unit(bits[0])) * draws * rare * (1 - rare))
        count = min(draws, max(0, rounded(draws * rare + spread * sincos_turn(bits[1])[0])))
    else:
        count, chance, left = 0, exp2(draws * log2(1 - rare)), unit(bits[1])
        while left > chance > 0 and count < draws:
            left, count = left - chance, count + 1
            chance *= (draws - count + 1) / count * rare / (1 - rare)
    return draws - count if missed < 0.5 else count, bits
