"""Batches of runs. A run is one replicate with one speciation value, and they are numbered in that order."""

from typing import NamedTuple

import numpy as np

from driftkernels.coalescence.timeline import replicate_keys


class Runs(NamedTuple):
    """Consecutive runs: whole replicates, or some values of one."""

    replicates: range
    values: range  # their places among the speciation values
    first: int  # its first run's number

    @property
    def size(self) -> int:
        return len(self.replicates) * len(self.values)

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.size)

    def keys(self, seed: int, stream: int, era: int) -> np.ndarray:
        """A random key for each. Those of one replicate are the same."""
        keys = replicate_keys(seed, self.replicates.start, len(self.replicates), stream, era)
        return np.repeat(keys, len(self.values))


def batches(replicates: range, values: int, most: int) -> list[Runs]:
    """All runs of these replicates, at most `most` at a time."""
    together = max(1, most // values)
    return [
        Runs(
            replicates[at : at + together],
            range(values)[value : value + most],
            replicates[at] * values + value,
        )
        for at in range(0, len(replicates), together)
        for value in range(0, values, most)
    ]
