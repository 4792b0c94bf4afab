"""Connected patches of habitat."""

import numpy as np
from scipy import ndimage, sparse


def patch_labels(habitat: np.ndarray, diagonal: bool = True, wraps: bool = False) -> np.ndarray:
    """Patches numbered from 1 by their first cell, row by row, and 0 where there is no habitat."""
    labels = ndimage.label(habitat, ndimage.generate_binary_structure(2, 1 + diagonal))[0]
    if not wraps:
        return labels
    shifts = (-1, 0, 1) if diagonal else (0,)
    seams = np.hstack(
        [(side[0], np.roll(side[-1], shift)) for side in (labels, labels.T) for shift in shifts]
    )
    seams = seams[:, seams.all(axis=0)]
    links = sparse.coo_array((np.ones(seams.shape[1]), tuple(seams)), shape=(labels.max() + 1,) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][labels]


def in_small_patches(demes: np.ndarray, habitat: np.ndarray, smallest: int, edges: str) -> np.ndarray:
    """The cells of patches of `habitat` with fewer than `smallest` individuals."""
    labels = patch_labels(habitat, wraps=edges in ("wrap", "tile"))
    small = np.bincount(labels[habitat], demes[habitat], 1) < smallest
    if edges == "infinite":  # these are part of the habitat beyond
        small[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = False
    return small[labels] & habitat
