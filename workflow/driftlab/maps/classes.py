"""Telling a map of classes, such as land cover, from one of counts."""

import numpy as np

from driftlab.maps.values import listing
from driftlab.runtime.errors import InputError

FEW_CODES, MOST_CODES = 8, 64  # the longest of the usual legends have about 45
FEWEST_CELLS = 100  # a smaller map shows too little to tell
SAMPLED_CELLS = 1 << 18  # of each window


class Survey:
    """The values that a sample of a map's rows holds, and how often neighbours are alike."""

    def __init__(self) -> None:
        self.codes = np.empty(0)
        self.cells = self.pairs = self.alike = 0

    def add(self, values: np.ndarray) -> None:
        """A window, with 0 for nodata."""
        if len(self.codes) > MOST_CODES:
            return
        rows = values[:: 1 + values.size // SAMPLED_CELLS]
        self.codes = np.union1d(self.codes, np.unique(rows[rows > 0]))
        both = (rows[:, 1:] > 0) & (rows[:, :-1] > 0)
        self.cells += rows.size
        self.pairs += int(np.count_nonzero(both))
        self.alike += int(np.count_nonzero(both & (rows[:, 1:] == rows[:, :-1])))

    @property
    def could_be_classes(self) -> bool:
        """Whether it has a legend's worth of whole numbers, which are few, far apart, or lie in patches."""
        count = len(self.codes)
        if (
            not 1 < count <= MOST_CODES
            or (self.codes % 1).any()
            or self.cells < max(FEWEST_CELLS, 10 * count)
        ):
            return False
        return bool(count <= FEW_CODES or 2 * count < np.ptp(self.codes) or 2 * self.alike > self.pairs)

    def check_counts(self, name: str, coded: bool) -> None:
        """Refuse a map that may be classes. `coded` means that it has a palette or a legend."""
        if self.could_be_classes or (coded and self.codes.max(initial=0) > 1):
            raise InputError(
                f"{name} looks like a map of classes ({listing(self.codes)}); name those that are habitat "
                "with `{file: ..., classes: [...], per_hectare: ...}`, or if its numbers are individuals, "
                "write `{file: ..., values: counts}`"
            )
