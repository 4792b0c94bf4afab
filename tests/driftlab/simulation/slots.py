"""The model with a history, slot by slot and as plainly as it is stated, on one row of cells."""

import math
import random
from collections import Counter
from typing import NamedTuple

import numpy as np

LIMIT = 4.5  # standard errors: a sound engine fails one comparison in 150,000


class Era(NamedTuple):
    start: float
    demes: list
    matrix: list
    speciation: float
    turnover: float = 1
    out_of_habitat: str = "abort"


def slot_in(era, weights, rng):
    cell = rng.choices(range(len(era.demes)), [w * k for w, k in zip(weights, era.demes, strict=True)])[0]
    return cell, rng.randrange(era.demes[cell])


def fitted(era, cell, slot, rng):
    if slot < era.demes[cell]:
        return cell, slot
    if era.demes[cell]:
        return slot_in(era, era.matrix[cell], rng)
    distances = [abs(other - cell) if deme else math.inf for other, deme in enumerate(era.demes)]
    return slot_in(era, [era.out_of_habitat == "uniform" or d == min(distances) for d in distances], rng)


def abundances(eras, lineages, rng):
    """`lineages` counts the sampled individuals in each (cell, slot) at the first era's start."""
    species = []
    for era, end in zip(eras, [older.start for older in eras[1:]] + [math.inf], strict=True):
        moves, lineages, time = lineages.items(), Counter(), era.start
        for place, size in moves:
            lineages[fitted(era, *place, rng)] += size
        while lineages and (time := time + rng.expovariate(len(lineages) * era.turnover)) < end:
            size = lineages.pop(place := rng.choice(list(lineages)))
            if rng.random() < era.speciation:
                species.append(size)
            else:
                lineages[slot_in(era, era.matrix[place[0]], rng)] += size
    return species


def statistics(eras, counts=None, listed=None, replicates=4000):
    """Of a sample of `counts` individuals in each cell (by default, all), or of `listed` slots."""
    rng, rows, demes = random.Random(0), [], eras[0].demes
    for _ in range(replicates):
        places = listed or [
            (cell, slot)
            for cell, count in enumerate(counts or demes)
            for slot in rng.sample(range(demes[cell]), count)
        ]
        sizes, total = abundances(eras, Counter(places), rng), len(places)
        rows.append((len(sizes), sizes.count(1), sum(n * (n - 1) for n in sizes) / (total * (total - 1))))
    return dict(zip(("richness", "singletons", "simpson"), np.transpose(rows), strict=True))


def distance(summary, reference):
    """The largest gap between the means of a statistic, in standard errors."""
    pairs = [(summary[name].values.ravel(), values) for name, values in reference.items()]
    return max(abs(a.mean() - b.mean()) / math.sqrt(a.var() / a.size + b.var() / b.size) for a, b in pairs)


def errors(values, expected):
    """How many standard errors the mean is from its exact value."""
    values = np.ravel(values)
    return abs(values.mean() - expected) / (values.std() / math.sqrt(values.size))
