"""The sample of an experiment."""

import math

import numpy as np

from driftkernels.backend import Backend
from driftkernels.coalescence import landscape as plain
from driftkernels.coalescence import noise
from driftkernels.coalescence import sample as samples
from driftkernels.coalescence.cells import positions
from driftlab.maps.grid import Grid
from driftlab.maps.layers import Layer, read_layer, read_mask_shares
from driftlab.maps.raster import first_cells
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.memory import require_memory
from driftlab.scenario import own_scenario
from driftlab.scenario.landscapes import individuals_in
from driftlab.study.experiment import Experiment
from driftlab.study.scenario import Circle, Rectangle

MOST_CANDIDATES = 1 << 61
PARTS = 1 << 30  # of an individual, in which a cell's share is counted
BYTES_PER_STRIP = 64  # with the copies made in storing it


def sample_of(
    experiment: Experiment, landscape: own_scenario.Landscape, grid: Grid | None, backend: Backend
) -> samples.Sample:
    fraction = experiment.sample.fraction
    candidates = candidates_of(experiment, landscape, grid, backend)
    if not candidates.size:
        raise InputError(
            "the sample is empty: no habitat lies in the sampled area; widen `sample.mask` or `area`"
        )
    if not isinstance(fraction, float):
        return _by_effort(candidates, read_layer(fraction, "effort", grid, backend), experiment)
    if fraction < 1:
        strips = min(float(candidates.lengths.sum()), candidates.size * fraction)
        require_memory(strips * BYTES_PER_STRIP, "listing the sample", "lower `sample.fraction` or the area")
    sample = samples.thinned(candidates, fraction) if candidates.size * fraction >= 0.5 else None
    if sample is None or not sample.size:
        raise InputError(
            f"the sample is empty: `sample.fraction` is {fraction:g}, of {candidates.size:,} individuals; "
            f"use at least {1 / candidates.size:.3g}"
        )
    log.info("the sample has %d of %d individuals", sample.size, candidates.size)
    return sample


def _by_effort(candidates: samples.Sample, effort: Layer, experiment: Experiment) -> samples.Sample:
    """Each cell's share of its candidates, rounded up or down so that its neighbours make up for it."""
    if effort.values.max() > 1 + 1e-6:
        raise InputError(
            f"{effort.name} is a share, but is over 1 in {first_cells(effort.values > 1, effort.values)}; "
            "divide it by 100 if it is a percentage"
        )
    first, area = 0, getattr(experiment.scenario, "area", None)
    if area:
        first, width, height = _bounds(area)
        _check_shape("sample.fraction", effort.values, height, width)
    cells = int(candidates.lengths.sum())
    require_memory(2 * cells * BYTES_PER_STRIP, "listing the sample", "use a smaller area or `sample.mask`")
    x, y, each = candidates.cells()
    parts = np.round(each * np.minimum(effort.values[y - first, x - first], 1).astype(float) * PARTS)
    taken, rest = (column.astype(np.int64) for column in np.divmod(parts, PARTS))
    if (some := np.flatnonzero(rest)).size:
        extra = samples.thinned(samples.strips(some, np.zeros_like(some), 1, rest[some]), 1 / PARTS)
        taken[positions(extra.origin)[0]] += 1
    if not (kept := taken > 0).any():
        raise InputError(f"the sample is empty: {effort.name} takes none of {candidates.size:,} individuals")
    log.info("the sample has %d of %d individuals", taken.sum(), candidates.size)
    return samples.strips(x[kept], y[kept], 1, taken[kept])


def _check_shape(key: str, values: np.ndarray, height: int, width: int) -> None:
    if values.shape != (height, width):
        raise InputError(
            f"`{key}` has {values.shape[0]:,} rows and {values.shape[1]:,} columns, and the area has "
            f"{height:,} and {width:,}; make them the same"
        )


def candidates_of(
    experiment: Experiment, landscape: own_scenario.Landscape, grid: Grid | None, backend: Backend
) -> samples.Sample:
    scenario = experiment.scenario
    source = experiment.sample.mask
    shares = read_mask_shares(source, grid, backend) if source else None
    if shares is not None and experiment.forecast:
        shares = shares >= 0.5  # part of a cell cannot be followed through time, as its slots have no place
    mask = None if shares is None else shares > 0
    match landscape:
        case plain.NonSpatial(individuals) | plain.SpatiallyImplicit(individuals):
            return samples.rectangle(1, 1, individuals)
        case plain.KernelMap(demes) | plain.MatrixMap(demes):
            _check_count(float(demes.sum(dtype=float)))
            if source and grid and scenario.kind == "map" and np.any(shares != mask):
                return samples.from_grid(np.minimum(demes, individuals_in(source, scenario, grid, backend)))
            return samples.from_grid(demes if mask is None else demes * mask)
    assert scenario.kind == "infinite" or scenario.kind == "noise" or scenario.kind == "own"
    area, deme = scenario.area, landscape.deme if isinstance(landscape, plain.Infinite) else 1
    x0, width, height = _bounds(area)
    _check_count(width * height * deme)
    if mask is None and scenario.kind == "infinite":
        return (
            samples.circle(area.radius, deme)
            if area.kind == "circle"
            else samples.rectangle(width, height, deme)
        )
    if mask is not None:
        _check_shape("sample.mask", mask, height, width)
    require_memory(
        width * height * 12, f"finding the habitat in {width * height:,} cells", "use a smaller `area`"
    )
    chosen = np.ones((height, width), np.bool_) if mask is None else mask
    if isinstance(landscape, plain.Noise):
        chosen &= noise.cut_out(landscape.field, x0, x0, width, height, backend)
    if area.kind == "circle":
        for row, length in zip(chosen, samples.circle(area.radius).lengths, strict=True):
            row[: (width - length) // 2] = row[(width + length) // 2 :] = False
    if isinstance(landscape, own_scenario.OwnLandscape):
        return samples.from_grid(chosen * own_scenario.demes(landscape, x0, width, height), x0, x0)
    return samples.from_grid(chosen * np.int64(deme), x0, x0)


def _bounds(area: Rectangle | Circle) -> tuple[int, int, int]:
    """The first column (and row), the width and the height."""
    if area.kind == "rectangle":
        return 0, area.width, area.height
    reach = math.floor(area.radius)
    return -reach, 2 * reach + 1, 2 * reach + 1


def _check_count(individuals: float) -> None:
    if individuals > MOST_CANDIDATES:
        raise InputError(
            f"the sampled area holds {individuals:.3g} individuals, and the limit is {MOST_CANDIDATES:.3g}; "
            "use a smaller area or fewer individuals in each cell"
        )
