"""The first generations of a landscape that is sampled all over, drawn at once for each large cell.

While every cell holds many lineages, those that leave it are replaced by as many that arrive. So their number
and the sizes of their families are as in Kingman's coalescent for the cell alone. Where their descendants
live is not: each family stays in its cell.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels import threads
from driftkernels.arrays import end_to_end
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftkernels.coalescence.lineages import KEY, LINEAGE, SPECIATED, Share
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.state import Members, State
from driftkernels.coalescence.timeline import Epoch, Time
from driftkernels.compiled import cpu_helper, cpu_kernel, inlined
from driftkernels.loops import Loop
from driftkernels.multiscale.graph import each_span
from driftkernels.multiscale.urns import binomial, bits_for, family, gamma, ln
from driftkernels.random import hashed, mix, unit

FEWEST = 16  # ancestors in the mean cell
MOST_DRIFT = 0.1  # the share of lineages by which dispersal would have shifted their distribution meanwhile
WORTH_IT = 4  # individuals for each ancestor
YOUNG = 1 << 31
NEXT_TO_NONE = 1e-30  # a θ that stands for 0, and can be divided by
STREAM = np.uint64(4 << 56)  # beside those of the fix-ups


class Start(NamedTuple):
    generations: float
    ancestors: int  # about as many in the mean cell
    cells: np.ndarray
    before: np.ndarray  # sampled individuals before each cell, and lastly all
    demes: np.ndarray
    turnover: np.ndarray
    quiet: float = 0.0  # the first of the generations, in which nothing speciates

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
        young, old, groups = zip(*each_span(_draw, spans, self, runs, speciation), strict=True)
        places = np.cumsum([0, *map(len, young + old)])
        for at, part in enumerate(groups if members else ()):
            _number("cpu", len(part.lineage), part.lineage, places[at], places[len(spans) + at])
        whole = Members(*map(end_to_end, zip(*groups, strict=True))) if members else None
        return State(Time(0, 0), end_to_end(young + old), int(places[len(spans)]), whole)


def first_speciating(epochs: Sequence[Epoch]) -> Epoch:
    """The epoch whose speciation a drawn start has, once its quiet generations are over."""
    ends = [*(epoch.start for epoch in epochs[1:]), math.inf]
    return next(
        each for each, end in zip(epochs, ends, strict=True) if any(each.speciation) and each.start < end
    )


def start_for(
    landscape: object, sample: Sample, drift: float, epochs: Sequence[Epoch] = (), longest: float = math.inf
) -> Start | None:
    """None where it would be wrong or save little. `drift` is the ladder's.

    Speciation may begin during it, as the landscape's `epochs` say, and it ends before any further change.
    """
    quiet = first_speciating(epochs).start if epochs else 0.0
    longest = min([longest, *(epoch.start for epoch in epochs if epoch.start > quiet)])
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
    quiet = float(min(quiet, generations))
    return Start(generations, ancestors, cells_at(x, y), before, demes.astype(float), turnover, quiet)


@cpu_kernel
def _draw(
    start: Start, runs: np.ndarray, speciation: np.ndarray, first: int, end: int
) -> tuple[np.ndarray, np.ndarray, Members]:
    """The young species, the ancestors, and the families that Hoppe's urn deals them, cell by cell.

    A family's `lineage` is a place among the ancestors, or with `YOUNG` among the species. Where there
    are quiet generations, the urn deals the lineages that those leave, and each brings its descendants.
    """
    room = 64 + (end - first) * (start.ancestors + 1)
    species, live = np.empty(64, LINEAGE), np.empty(room, LINEAGE)
    lineage, firsts, sizes = np.empty(room, np.uint32), np.empty(room, np.int64), np.empty(room, np.uint32)
    ended = living = 0
    for number in range(first, end):
        run, at = divmod(number, len(start.cells))
        cell, deme, chance = start.cells[at], start.demes[at], speciation[run % len(speciation)]
        bits, name = hashed(cell, STREAM, runs[run, KEY])
        theta = max(deme * chance / max(1 - chance, 1e-9), NEXT_TO_NONE)
        time = (start.generations - start.quiet) * start.turnover[at] * max(1 - chance, 1e-9) / deme
        individual, sampled = start.before[at], start.before[at + 1] - start.before[at]
        lineages = _ancestors(sampled, NEXT_TO_NONE, start.quiet * start.turnover[at] / deme, mix(name))
        ancestors, level, merged = _ancestors(lineages, theta, time, name), 0, sampled - lineages
        left, live = lineages - ancestors, _with_room(live, living + ancestors)
        while level < ancestors or left:
            group, own = ended + living, bits_for(level, bits)
            if group == len(lineage):
                lineage, firsts = _with_room(lineage, group + 1), _with_room(firsts, group + 1)
                sizes = _with_room(sizes, group + 1)
            if level < ancestors:
                heads = 1 + family(left, float(ancestors - 1 - level) + theta, own)
                left -= heads - 1
            else:
                heads = 1 + family(left - 1, theta, own)
                left -= heads
            size = heads + _followers(merged, heads, lineages - heads, own)
            merged, lineages = merged - (size - heads), lineages - heads
            if level < ancestors:
                _put(live[living], cell, cell, uint64(level), run, size)
                lineage[group], living = living, living + 1
            else:
                species = _with_room(species, ended + 1)
                _put(species[ended], cell, name, own, run | SPECIATED, size)
                lineage[group], ended = YOUNG | ended, ended + 1
            firsts[group], sizes[group], individual, level = individual, size, individual + size, level + 1
    groups = ended + living
    return species[:ended], live[:living], Members(lineage[:groups], firsts[:groups], sizes[:groups])


@cpu_helper
def _followers(individuals: int, heads: int, others: int, key: int) -> int:
    """How many of some individuals descend from `heads` lineages, and not from the `others`: Pólya's urn."""
    if not individuals or not others:
        return individuals
    ours, theirs = gamma(float(heads), bits_for(1, key)), gamma(float(others), bits_for(2, key))
    return binomial(individuals, ours / (ours + theirs), bits_for(3, key))


@Loop
def _number(group: int, lineage: np.ndarray, species_before: int, ancestors_before: int) -> None:
    lineage[group] += species_before - YOUNG if lineage[group] >= YOUNG else ancestors_before


@inlined
def _put(lineage: Any, home: int, cell: int, level: int, run: int, size: int) -> None:
    lineage["cell"], lineage["level"], lineage["run"] = cell, level, run
    lineage["size"], lineage["signature"] = size, uint64(size) * mix(home)


@cpu_helper
def _with_room(values: np.ndarray, count: int) -> np.ndarray:
    if count <= len(values):
        return values
    larger = np.empty(2 * count, values.dtype)
    for at in range(len(values)):
        larger[at] = values[at]
    return larger


@cpu_helper
def _ancestors(count: int, theta: float, time: float, key: int) -> int:
    """Lineages left after a time, where k of them lose one at the rate k (k - 1 + theta).

    The many short waits at first are replaced by their mean, which leaves out a 64th of the variance.
    """
    if time <= 0:
        return count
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
