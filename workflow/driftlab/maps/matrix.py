"""Reading a dispersal matrix, of which only the positive weights are ever held."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from driftlab.maps.formats import is_table, local_files, name_of, open_rasters, single
from driftlab.maps.grid import Grid
from driftlab.maps.raster import Raster, row_blocks
from driftlab.maps.tables import read_table
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.study.maps import MapFile

BYTES_PER_WEIGHT = 48  # its value and position, and their copies during repair


def read_matrix(file: Any, grid: Grid) -> tuple[sparse.csr_array, str]:
    """The weights from each cell of the grid to each, and the matrix's name for messages."""
    name = name_of(file, "dispersal")
    with local_files(file, name) as paths, contextlib.ExitStack() as stack:
        if len(paths) == 1 and is_table(paths[0]):
            return _listed(file if paths[0] == Path(file).absolute() else str(paths[0]), grid), name
        raster = single(stack.enter_context(open_rasters(MapFile(file=file), paths, name)), name)
        if raster.grid.shape != (grid.cells, grid.cells):
            raise InputError(
                f"{name} has the wrong shape, {raster.grid.shape[0]} x {raster.grid.shape[1]}. The habitat "
                f"map has {grid.shape[0]} x {grid.shape[1]} cells, so give a matrix of {grid.cells} x "
                f"{grid.cells}, with a row and a column for every cell, habitat or not"
            )
        matrix = _dense(raster, name) if raster.sparse is None else _sparse(raster.sparse, name)
    matrix.data[np.isnan(matrix.data)] = 0
    if (bad := (matrix.data < 0) | np.isinf(matrix.data)).any():
        at = int(bad.argmax())
        row = np.searchsorted(matrix.indptr, at, side="right") - 1
        raise InputError(
            f"{name} has {np.count_nonzero(bad):,} negative or infinite weights, the first "
            f"{matrix.data[at]:g} at row {row}, column {matrix.indices[at]}, counting from 0; use 0 where "
            "there is no dispersal"
        )
    matrix.eliminate_zeros()
    return matrix, name


def _sparse(stored: sparse.sparray, name: str) -> sparse.csr_array:
    require_memory(stored.nnz * BYTES_PER_WEIGHT, name, "set its smallest weights to 0")
    try:
        matrix = sparse.csr_array(stored, dtype=np.float64, copy=True)
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix ({error}); write it again") from None
    matrix.sum_duplicates()
    return matrix


def _dense(raster: Raster, name: str) -> sparse.csr_array:
    size = raster.grid.shape[0]
    remedy = "set its smallest weights to 0, and save it with scipy.sparse.save_npz"
    require_memory(raster.tile_rows * size * (2 * raster.dtype.itemsize + 2), name, remedy)
    blocks, weights = [], 0
    for rows in row_blocks(raster.grid.shape, raster.tile_rows):
        values = np.ma.filled(raster.read(rows, slice(None)), 0)
        held = np.flatnonzero((values != 0) & (values == values))
        weights += len(held)
        # The rows so far foretell the rest, so that a hopeless matrix is refused at its start.
        require_memory(weights * size / rows.stop * BYTES_PER_WEIGHT, name, remedy)
        positions = np.divmod(held, size)
        blocks.append(sparse.csr_array((values[positions].astype(np.float64), positions), shape=values.shape))
    return sparse.vstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]


def _listed(path: str, grid: Grid) -> sparse.csr_array:
    table = read_table(path, {"from": int, "to": int, "weight": float})
    for column in ("from", "to"):
        if len(outside := table[column][~table[column].between(0, grid.cells - 1)]):
            raise InputError(
                f"{path}, line {outside.index[0]}, column `{column}`: the map has no cell {outside.iloc[0]}; "
                f"number the cells row by row from 0 to {grid.cells - 1}"
            )
    if len(negative := table["weight"][table["weight"] < 0]):
        raise InputError(
            f"{path}, line {negative.index[0]}: the weight {negative.iloc[0]:g} is negative; use 0 or more"
        )
    if len(repeated := table[table.duplicated(["from", "to"])]):
        raise InputError(
            f"{path}, line {repeated.index[0]}: duplicate weight from cell {repeated['from'].iloc[0]} to "
            f"cell {repeated['to'].iloc[0]}; give each pair once"
        )
    table = table[table["weight"] > 0]
    return sparse.csr_array((table["weight"], (table["from"], table["to"])), shape=(grid.cells, grid.cells))
