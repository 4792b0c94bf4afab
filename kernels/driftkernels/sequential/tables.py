"""Any landscape in one form, so that one compiled loop serves them all."""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, sparse

from driftkernels.coalescence import noise
from driftkernels.coalescence.landscape import (
    Infinite,
    Kernel,
    KernelMap,
    Landscape,
    MatrixMap,
    Noise,
    NoiseField,
    NonSpatial,
    Normal,
    SpatiallyImplicit,
)
from driftkernels.sequential import rounded

# An FFT's error is about 1e-16 of its input's norm, so sums below this share of it are done directly.
TRUSTED = 1e-10


class Tables(NamedTuple):
    """A grid of listed cells, which may be empty, and the plane around it."""

    demes: np.ndarray = np.zeros((0, 0), np.int64)
    turnover: np.ndarray = np.zeros((0, 0))
    home: np.ndarray = np.zeros((0, 0))  # the weight of a cell as its own parent
    away: np.ndarray = np.zeros((0, 0))  # that of all others; NaN until a lineage first needs it
    largest_deme: int = 0
    outside_deme: int = 0
    outside_turnover: float = 1.0
    # The left, top, right and bottom of the cells denser than the outside; with none, a box out of reach.
    dense: tuple[int, int, int, int] = (2**40,) * 4
    wraps: bool = False
    local_cell: bool = False  # nothing speciates in cell (0, 0)
    # A matrix: the other parents of each cell, and running sums of their weights along each row.
    starts: np.ndarray = np.zeros(0, np.int64)
    parents: np.ndarray = np.zeros(0, np.int64)
    running: np.ndarray = np.zeros(0)
    # A kernel: squared radii have the scale `spread`, and a `tail` of 0 stands for the normal.
    spread: float = 0.0
    tail: float = 0.0
    aspect: float = 1.0
    stays: tuple[float, float] = (0.5, 0.5)  # along x and y, the shortest step that leaves a cell
    window: np.ndarray = np.zeros((0, 0))  # the chance of each offset but (0, 0), which is at its middle
    # A landscape that is not plain, on which every jump is drawn and none is skipped.
    plain: bool = True
    repeats: bool = False
    coarse: np.ndarray = np.zeros((0, 0), np.int64)
    coarse_place: tuple[int, int, int] = (0, 0, 1)  # its left, top and scale
    reproduction: np.ndarray = np.zeros((0, 0))
    outside_reproduction: float = 1.0
    heaviest: float = 0.0  # a bound on a cell's deme times its reproduction
    patchy: bool = False
    field: Any = None


def tabulate(landscape: Landscape) -> Tables:
    tables = _tables(landscape)
    return tables if tables.patchy else tables._replace(field=_unused_field())


@functools.cache
def _unused_field() -> Any:
    return noise.tabulate(NoiseField(coverage=1.0, scale=1.0))


def _tables(landscape: Landscape) -> Tables:
    match landscape:
        case NonSpatial(individuals):
            return _of_matrix(np.array([[individuals]]), 1.0, sparse.csr_array([[1.0]]))
        case SpatiallyImplicit(local, metacommunity, migration):
            parents = sparse.csr_array([[1 - migration, migration], [0, 1]])
            return _of_matrix(np.array([[local, metacommunity]]), 1.0, parents)._replace(local_cell=True)
        case MatrixMap(demes, turnover, matrix):
            return _of_matrix(demes, turnover, matrix @ sparse.diags_array(demes.ravel().astype(float)))
        case Infinite(kernel, deme):
            return _of_kernel(kernel)._replace(outside_deme=int(deme), largest_deme=int(deme))
        case Noise(kernel, field):
            plane = _of_kernel(kernel)._replace(outside_deme=1, largest_deme=1)
            return plane._replace(patchy=True, field=noise.tabulate(field))
    return _of_kernel_map(landscape) if landscape.is_plain else _of_any_map(landscape)


def _of_any_map(landscape: KernelMap) -> Tables:
    grid, around = _grid(landscape.demes, landscape.turnover), landscape.surroundings
    factors = np.ones(landscape.demes.shape) if landscape.reproduction is None else landscape.reproduction
    tables = _of_kernel(landscape.kernel)._replace(
        **grid,
        plain=False,
        wraps=landscape.edges == "wrap",
        repeats=landscape.edges == "tile",
        outside_deme=landscape.outside_deme,
        outside_turnover=float(grid["turnover"][landscape.demes > 0].mean()),
        reproduction=np.array(factors, float, order="C"),
        outside_reproduction=landscape.outside_reproduction,
        heaviest=max(
            float((landscape.demes * factors).max()),
            landscape.largest_outside * landscape.outside_reproduction,
        ),
    )
    if not around:
        return tables
    coarse = np.array(around.coarse, np.int64, order="C")
    return tables._replace(coarse=coarse, coarse_place=(around.left, around.top, around.scale))


def _grid(demes: np.ndarray, turnover: float | np.ndarray) -> dict[str, Any]:
    return {
        "demes": np.array(demes, np.int64, order="C"),
        "turnover": np.array(np.broadcast_to(turnover, demes.shape), float, order="C"),
        "largest_deme": int(demes.max()),
    }


def _of_matrix(demes: np.ndarray, turnover: float | np.ndarray, weights: sparse.csr_array) -> Tables:
    others = sparse.csr_array(weights - sparse.diags_array(weights.diagonal()))
    others.eliminate_zeros()
    # Row by row, since one sum over all rows would drown the small ones.
    running = others.data.astype(float)
    for row in np.flatnonzero(np.diff(others.indptr) > 1):
        span = slice(*others.indptr[row : row + 2])
        running[span] = np.cumsum(running[span])
    return Tables(
        **_grid(demes, turnover),
        home=weights.diagonal().reshape(demes.shape).astype(float),
        away=others.sum(axis=1).reshape(demes.shape).astype(float),
        starts=others.indptr.astype(np.int64),
        parents=others.indices.astype(np.int64),
        running=running,
    )


def _of_kernel(kernel: Kernel) -> Tables:
    if isinstance(kernel, Normal):
        return Tables(spread=2.0 * kernel.sigma**2, aspect=float(kernel.aspect))
    stays = float(kernel.stay_x), float(kernel.stay_y)
    return Tables(
        spread=float(kernel.shape), tail=float(kernel.tail), aspect=float(kernel.aspect), stays=stays
    )


def _of_kernel_map(landscape: KernelMap) -> Tables:
    grid = _grid(landscape.demes, landscape.turnover)
    demes, habitat = grid["demes"], grid["demes"] > 0
    window = _window(landscape)
    middle = tuple(size // 2 for size in window.shape)
    home = window[middle] * demes
    window[middle] = 0
    tables = _of_kernel(landscape.kernel)._replace(
        **grid, home=home, window=window, wraps=landscape.edges == "wrap"
    )
    if landscape.edges == "infinite":
        total, cells = int(demes.sum(dtype=object)), int(habitat.sum())
        outside = (2 * total + cells) // (2 * cells) if landscape.outside is None else landscape.outside
        tables = tables._replace(
            outside_deme=outside,
            largest_deme=max(tables.largest_deme, outside),
            outside_turnover=float(grid["turnover"][habitat].mean()),
        )
        y, x = np.nonzero(demes > tables.outside_deme)
        if len(x):
            tables = tables._replace(dense=(int(x.min()), int(y.min()), int(x.max()), int(y.max())))
        # The plane is uniform habitat, and the map a departure from it.
        leaving = 1 - home.max() / demes.max()
        away = leaving * tables.outside_deme + _convolved(demes - tables.outside_deme, window, wraps=False)
    else:
        away = _convolved(demes, window, tables.wraps)
    away[away < TRUSTED * np.linalg.norm(np.maximum(demes, float(tables.outside_deme)))] = np.nan
    return tables._replace(away=away)


def _window(landscape: KernelMap) -> np.ndarray:
    """Offsets from -(size // 2) up, as far as both the kernel and the map reach."""
    reach, shape = rounded.reach(landscape.kernel), landscape.demes.shape
    if landscape.edges != "wrap":
        dy, dx = (np.arange(-min(reach, size - 1), min(reach, size - 1) + 1) for size in shape)
        return rounded.chances(landscape.kernel, dy, dx)
    height, width = (min(size, 2 * reach + 1) for size in shape)
    return np.ascontiguousarray(fft.fftshift(rounded.wrapped_chances(landscape.kernel, height, width)))


def _convolved(values: np.ndarray, window: np.ndarray, wraps: bool) -> np.ndarray:
    middle = [size // 2 for size in window.shape]
    padded = [
        fft.next_fast_len(size + half, real=True) for size, half in zip(values.shape, middle, strict=True)
    ]
    shape = values.shape if wraps else padded
    spectrum = fft.rfft2(values.astype(float), shape) * fft.rfft2(window, shape).conj()
    sums = np.roll(fft.irfft2(spectrum, shape), middle, axis=(0, 1))
    return sums[: values.shape[0], : values.shape[1]].copy()
