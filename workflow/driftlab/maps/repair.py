"""Making a dispersal matrix and a habitat map agree, by the scenario's `repair` mode."""

import numpy as np
from scipy import sparse

from driftlab.maps.raster import first_cells
from driftlab.runtime.errors import InputError, log


def repaired_demes(
    demes: np.ndarray, turnover: float | np.ndarray, matrix: sparse.csr_array, mode: str
) -> np.ndarray:
    if mode in ("off_by_one", "fix"):
        alive = (np.diff(matrix.indptr) > 0).reshape(demes.shape) & (np.asarray(turnover) > 0)
        demes = _changed(
            demes, np.where(demes <= 1, alive, demes), "set the deme to 0 or 1, as the matrix implies,"
        )
    if mode == "fix":
        demes = _changed(
            demes, np.where(np.asarray(turnover) > 0, demes, 0), "removed habitat with no turnover"
        )
    return demes


def _changed(before: np.ndarray, after: np.ndarray, what: str) -> np.ndarray:
    if (changed := before != after).any():
        log.info("repair %s in %s", what, first_cells(changed))
    return after


def repaired_matrix(matrix: sparse.csr_array, demes: np.ndarray, mode: str, name: str) -> sparse.csr_array:
    """Only weights between habitat cells, and at least one in each habitat cell's row. It reuses `matrix`."""
    habitat = demes.ravel() > 0
    out_of = np.repeat(~habitat, np.diff(matrix.indptr))
    stray = out_of | ~habitat[matrix.indices]
    if stray.any():
        at_fault = ~habitat & (np.diff(matrix.indptr) > 0)
        at_fault[matrix.indices[stray & ~out_of]] = True
        found = (
            f"{name} has {np.count_nonzero(stray):,} weights into or out of non-habitat, "
            f"in {first_cells(at_fault.reshape(demes.shape))}"
        )
        if mode in ("strict", "off_by_one"):
            raise InputError(f"{found}, which `repair: {mode}` forbids; remove them, or write `repair: fix`")
        log.info("%s; they are ignored", found)
        matrix.data[stray] = 0
        matrix.eliminate_zeros()
    empty = habitat & (np.diff(matrix.indptr) == 0)
    if not empty.any():
        return matrix
    found = f"{name} has an empty row (no parent in habitat) for {first_cells(empty.reshape(demes.shape))}"
    if mode != "fix":
        raise InputError(
            f"{found} of the habitat map. The first is the matrix's row {empty.argmax()}, as cells are "
            "numbered row by row from 0. Give each a parent, or write `repair: fix`"
        )
    log.info("%s; repair made each its own parent", found)
    cells = np.flatnonzero(empty)
    return matrix + sparse.csr_array((np.ones(len(cells)), (cells, cells)), shape=matrix.shape)
