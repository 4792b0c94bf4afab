"""What a fit compares: the same numbers for the census and for each simulation of it."""

import numpy as np
from scipy.spatial.distance import cdist

RICHNESS, ABUNDANCES, SPACE, TYPES = BLOCKS = ("richness", "abundances", "space", "types")
ACROSS_TYPES = "kinship across types"
MOST_CLASSES = 5  # of distance between sites
OF_ABUNDANCES = {
    "richness": RICHNESS,
    "mean of 1 / abundance": ABUNDANCES,
    "mean of 1 / ∛abundance": ABUNDANCES,
    "mean log abundance": ABUNDANCES,
    "evenness of order 1/2": ABUNDANCES,
    "evenness of order 1": ABUNDANCES,
}


class Statistics:
    """For counts by site and species. Only sites with positions add statistics of space and of types.

    `types` has a number for each site's, or -1.
    """

    def __init__(
        self,
        centres: np.ndarray,
        sizes: np.ndarray,
        simulated_sizes: np.ndarray,
        units: str,
        types: np.ndarray | None = None,
    ) -> None:
        apart = cdist(centres, centres)
        used = (sizes > 0) & (simulated_sizes > 0)
        between = apart[np.outer(used, used) & (apart > 0)]
        ends = np.empty(0)
        if between.size:  # classes that at least double, from the nearest sites to the furthest
            nearest, furthest = between.min(), between.max()
            count = int(np.clip(np.log2(furthest / nearest), 1, MOST_CLASSES))
            ends = np.geomspace(nearest, furthest, count + 1)[1:-1] * (1 + 1e-9)
        classes = np.where(apart > 0, 1 + np.searchsorted(ends, apart), 0).astype(np.int8)
        pairs = [
            _pair_sums(classes, np.outer(each, each) - np.diag(each)) for each in (sizes, simulated_sizes)
        ]
        self.classes, self.kept = classes, np.flatnonzero(np.minimum(*pairs) > 0)
        self.kept = self.kept[: len(self.kept) * (len(self.kept) > 1)]
        weights = np.outer(sizes, sizes) - np.diag(sizes)
        self.distances = _pair_sums(classes, weights * apart)[self.kept] / pairs[0][self.kept]
        self.noise = 3 / np.sqrt(
            pairs[0][self.kept[:-1]]
        )  # smaller falls are taken as they are, not in logarithms
        places = [f"{each:,.0f}{units}" if each >= 100 else f"{each:.2g}{units}" for each in self.distances]
        falls = [f"fall in kinship from {a} to {b}" for a, b in zip(places, places[1:], strict=False)]
        self.contrast = None if types is None else _contrast(classes, np.where(used, types, -1))
        blocks = [*OF_ABUNDANCES.items(), *((name, SPACE) for name in falls)]
        if self.contrast is not None:  # early, so that a misfit of the later blocks cannot drag it
            blocks.insert(1, (ACROSS_TYPES, TYPES))
        self.names = [name for name, _ in blocks]
        self.blocks = [BLOCKS.index(block) for _, block in blocks]

    def of(self, counts: np.ndarray) -> np.ndarray:
        """On scales where they are nearly normal, and vary about as much at any keys."""
        counts = counts[:, counts.any(axis=0)].astype(float)
        abundances = counts.sum(axis=0)
        richness, shares = len(abundances), abundances / abundances.sum()
        # Ritland's kinship: each species counts alike, since a rare one says as much of dispersal as any.
        kinship = self._alike(counts, 1 / (shares * richness))
        return np.array(
            [
                np.sqrt(richness),
                *self._across_types(counts, 1 / shares),
                np.mean(1 / abundances),
                np.mean(1 / np.cbrt(abundances)),
                np.mean(np.log(abundances)),
                np.log(np.sqrt(shares).sum() ** 2 / richness),  # Hill's numbers, over richness
                -shares @ np.log(shares) - np.log(richness),
                *np.arcsinh(-np.diff(kinship) / self.noise),
            ]
        )

    def curves(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the eye: species by octave of abundance, and the chance of one species by distance."""
        abundances = counts.sum(axis=0)
        octaves = np.log2(abundances[abundances > 0]).astype(int)
        size = int(abundances.sum()).bit_length()
        return np.bincount(octaves, minlength=size), self._alike(
            counts.astype(float), np.ones(len(abundances))
        )

    def _across_types(self, counts: np.ndarray, weights: np.ndarray) -> list[float]:
        """Kinship between types over that within them. Its root is about the share of generalists."""
        if self.contrast is None:
            return []
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        within, between = (self.contrast * ((shares * weights) @ shares.T)).sum(axis=(1, 2))
        return [np.sqrt(between / max(within, between / 4, 1e-12))]

    def _alike(self, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """In each class, the share of pairs that are one species, each weighted as its species is."""
        if not len(self.kept):
            return np.empty(0)
        sizes = counts.sum(axis=1)
        alike = (counts * weights) @ counts.T - np.diag(counts @ weights)
        pairs = np.outer(sizes, sizes) - np.diag(sizes)
        return _pair_sums(self.classes, alike)[self.kept] / _pair_sums(self.classes, pairs)[self.kept]


def _contrast(classes: np.ndarray, types: np.ndarray) -> np.ndarray | None:
    """Weights for the pairs of sites within a type, and for those between types, if both are to be had.

    Each class of distance weighs the same in both, since sites of one type also tend to be neighbours.
    """
    known, same = np.outer(types >= 0, types >= 0) & (classes > 0), np.equal.outer(types, types)
    kinds = np.array([known & same, known & ~same])
    pairs = np.array([_pair_sums(classes, each) for each in kinds])
    weights = pairs.min(axis=0) / np.maximum(pairs, 1)
    return kinds * weights[:, classes] if weights.any() else None


def _pair_sums(classes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(classes.ravel(), values.ravel())
