"""A small landscape and sample for each path through the engine."""

import numpy as np
from scipy import sparse

from driftkernels.coalescence import sample, scenarios
from driftkernels.coalescence.diversity import community, diversity
from driftkernels.coalescence.engine import Engine
from driftkernels.coalescence.landscape import (
    Clark2Dt,
    Infinite,
    KernelMap,
    MatrixMap,
    Noise,
    NoiseField,
    NonSpatial,
    Normal,
    SpatiallyImplicit,
)
from driftkernels.coalescence.noise import cut_out
from driftkernels.coalescence.timeline import Epoch, Timeline

DEMES = np.array([[3, 0, 40, 7], [1, 12, 0, 25], [9, 2, 60, 1]])
TURNOVER = np.array([[1, 1, 0.01, 3], [0.5, 2, 1, 0.3], [1, 7, 1.5, 1]])
HABITAT = DEMES.ravel() > 0
MATRIX = sparse.csr_array(
    (np.arange(144).reshape(12, 12) % 7 == 0) * np.outer(HABITAT, HABITAT) + np.diag(HABITAT * 2.0)
)
FIELD = NoiseField(0.4, 0.125, 0.5, 3, 7)

CASES = {
    "non_spatial": (NonSpatial(500), lambda: sample.rectangle(1, 1, 200)),
    "spatially_implicit": (SpatiallyImplicit(150, 2**40, 0.05), lambda: sample.rectangle(1, 1, 150)),
    "matrix": (MatrixMap(DEMES, TURNOVER, MATRIX), lambda: sample.from_grid(DEMES)),
    "infinite": (Infinite(Normal(1.5)), lambda: sample.circle(7)),
    "infinite_demes": (Infinite(Normal(0.4), 6), lambda: sample.rectangle(6, 5, 6)),
    "infinite_clark": (Infinite(Clark2Dt(1.0, 0.5), 2), lambda: sample.rectangle(9, 9, 2)),
    "noise": (
        Noise(Normal(1.0), FIELD),
        lambda: sample.from_grid(cut_out(FIELD, 0, 0, 20, 20).astype(np.int64)),
    ),
    "small_map": (KernelMap(DEMES, TURNOVER, Normal(0.8), "wrap"), lambda: sample.from_grid(DEMES)),
    "normal_map": (KernelMap(DEMES, TURNOVER, Normal(0.8), "infinite"), lambda: sample.from_grid(DEMES)),
    "clark_map": (KernelMap(DEMES, TURNOVER, Clark2Dt(0.5)), lambda: sample.from_grid(DEMES)),
}


def engine(name, speciation=(0.05, 0.003), replicates=3, seed=11, **options):
    landscape, sampled = CASES[name]
    timeline = Timeline([Epoch(scenarios.tabulate(landscape), speciation)], replicates, seed)
    return Engine(timeline, sampled(), **options)


def outcome(engine, state=None):
    """Everything that a finished simulation reports, as lists."""
    state, runs = state or engine.run(), engine.timeline.runs
    found = diversity(state.lineages, runs, engine.sample.size)._asdict()
    records = community(state.lineages, state.members, engine.sample, runs)
    found |= dict(zip(["x", "y", "species", "count", "lengths"], records, strict=True))
    return {name: values.tolist() for name, values in found.items()}
