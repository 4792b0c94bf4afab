"""The first generations of a landscape that is sampled all over, drawn at once for each large cell.

While every cell holds many lineages, those that leave it are replaced by as many that arrive. So their number
and the sizes of their families are as in Kingman's coalescent for the cell alone. Where their descendants
live is not: each family stays in its cell.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels import threads
from driftkernels.arrays import end_to_end
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.coalescence.lineages import KEY, LINEAGE, SPECIATED, Share
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.state import Members, State
from driftkernels.coalescence.timeline import Time
from driftkernels.compiled import cpu_helper, cpu_kernel, inlined
from driftkernels.multiscale.graph import each_span
from driftkernels.multiscale.urns import bits_for, family, ln
from driftkernels.random import hashed, mix, unit

FEWEST = 16  # ancestors in the mean cell
MOST_DRIFT = 0.1  # the share of lineages by which dispersal would have shifted their distribution meanwhile
WORTH_IT = 4  # individuals for each ancestor
STREAM = np.uint64(4 << 56)  # beside those of the fix-ups


class Start(NamedTuple):
    generations: float
    ancestors: int  # about as many in the mean cell
    cells: np.ndarray
    before: np.ndarray  # sampled individuals before each cell, and lastly all
    demes: np.ndarray
    turnover: np.ndarray

    def within(self, share: Share) -> "Start":
        """The cells whose first individual is in a share of consecutive ones."""
        first, end = np.searchsorted(self.before[:-1], [share.first, share.first + share.size])
        return self._replace(
            cells=self.cells[first:end],
            before=self.before[first : end + 1],
            demes=self.demes[first:end],
            turnover=self.turnover[first:end],
        )

    def state(self, runs: np.ndarray, speciation: np.ndarray, first: int, end: int, members: bool) -> State:
        """Of these cells, when they are numbered run by run."""
        spans = [slice(first + span.start, first + span.stop) for span in threads.spans(end - first, 1024)]
        young, old = zip(*each_span(_draw, spans, self, runs, speciation), strict=True)
        lineages, firsts, sizes = map(end_to_end, zip(*young, *old, strict=True))
        groups = Members(np.arange(len(firsts), dtype=np.uint32), firsts, sizes) if members else None
        return State(Time(0, 0), lineages, sum(len(part[0]) for part in young), groups)


def start_for(landscape: object, sample: Sample, drift: float, longest: float = math.inf) -> Start | None:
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
    generations = min(lasting / FEWEST, MOST_DRIFT / drift if drift else math.inf, longest)
    if WORTH_IT * lasting / generations * count > sample.size:
        return None
    before, ancestors = np.concatenate([[0], np.cumsum(sampled)]), math.ceil(lasting / generations)
    return Start(generations, ancestors, cells_at(x, y), before, demes.astype(float), turnover)


Families = tuple[np.ndarray, np.ndarray, np.ndarray]  # their lineages, first individuals and sizes


@cpu_kernel
def _draw(
    start: Start, runs: np.ndarray, speciation: np.ndarray, first: int, end: int
) -> tuple[Families, Families]:
    """The young species and the ancestors. Hoppe's urn deals them the sampled individuals."""
    species, live = _families(64), _families(64 + (end - first) * (start.ancestors + 1))
    ended = living = 0
    for number in range(first, end):
        run, at = divmod(number, len(start.cells))
        cell, deme, chance = start.cells[at], start.demes[at], speciation[run % len(speciation)]
        (bits, name), theta = hashed(cell, STREAM, runs[run, KEY]), deme * chance / max(1 - chance, 1e-9)
        time = start.generations * start.turnover[at] * max(1 - chance, 1e-9) / deme
        individual, sampled = start.before[at], start.before[at + 1] - start.before[at]
        ancestors = _ancestors(sampled, theta, time, name)
        left = sampled - ancestors
        if living + ancestors > len(live[0]):
            live = _larger(live, living + ancestors)
        for level in range(ancestors):
            more = family(left, ancestors - 1 - level + theta, bits_for(level, bits))
            _put(live, living, cell, cell, uint64(level), run, 1 + more, individual)
            left, living, individual = left - more, living + 1, individual + 1 + more
        while left:
            if ended == len(species[0]):
                species = _larger(species, ended + 1)
            own = bits_for(-left, bits)
            more = family(left - 1, theta, own)
            _put(species, ended, cell, name, own, run | SPECIATED, 1 + more, individual)
            left, ended, individual = left - 1 - more, ended + 1, individual + 1 + more
    return _first(species, ended), _first(live, living)


@cpu_helper
def _families(count: int) -> Families:
    return np.empty(count, LINEAGE), np.empty(count, np.int64), np.empty(count, np.uint32)


@cpu_helper
def _first(families: Families, count: int) -> Families:
    return families[0][:count], families[1][:count], families[2][:count]


@cpu_helper
def _larger(families: Families, count: int) -> Families:
    larger = _families(2 * count)
    for at in range(len(families[0])):
        larger[0][at], larger[1][at], larger[2][at] = families[0][at], families[1][at], families[2][at]
    return larger


@inlined
def _put(
    families: Families, at: int, home: int, cell: int, level: int, run: int, size: int, first: int
) -> None:
    one = families[0][at]
    one["cell"], one["level"], one["run"] = cell, level, run
    one["size"], one["signature"] = size, uint64(size) * mix(home)
    families[1][at], families[2][at] = first, size


@cpu_helper
def _ancestors(count: int, theta: float, time: float, key: int) -> int:
    """Lineages left after a time, where k of them lose one at the rate k (k - 1 + theta).

    The many short waits at first are replaced by their mean, which leaves out a 64th of the variance.
    """
    if count > 4 / time + 8:
        few, extra = int64(4 / time + 8), theta - 1 if abs(theta - 1) > 1e-3 else 1e-3
        time -= ln((1 + extra / (few + 0.5)) / (1 + extra / (count + 0.5))) / extra
        count = few
    while count:
        time += ln(unit(bits_for(count, key))) / (count * (count - 1 + theta))
        if time < 0:
            break
        count -= 1
    return count
