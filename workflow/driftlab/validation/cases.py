"""What validation simulates, and which checks each case gets."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from driftkernels.coalescence.landscape import (
    Clark2Dt,
    Infinite,
    Kernel,
    KernelMap,
    MatrixMap,
    Noise,
    NoiseField,
    NonSpatial,
    Normal,
    SpatiallyImplicit,
)
from driftlab.validation import (
    cell_sizes,
    checks,
    events,
    expected_maps,
    extensions,
    fits,
    forecasts,
    multiscale,
    plans,
)
from driftlab.validation.checks import (
    ewens,
    identity,
    only_singletons,
    richness,
    sample_size,
    simpson,
    spectrum,
)
from driftlab.validation.trial import Case

# No map here is square or symmetric, so that swapped axes show. Ignoring either turnover map would move
# the results by over 10 standard errors in the thorough suite.
SMALL = np.array([[4, 0, 1], [1, 2, 3]])
SMALL_TURNOVER = np.array([[5, 0, 0.1], [0.1, 0.3, 3]])
MATRIX = sparse.csr_array(np.arange(36.0).reshape(6, 6) % 5 * np.outer(SMALL > 0, SMALL > 0))
PATCHY = np.arange(70).reshape(7, 10) ** 2 // 3 % 7
PATCHY_TURNOVER = 0.3 + np.arange(70).reshape(7, 10) % 10 / 2
CORNER = (np.arange(7) < 3)[:, None] & (np.arange(10) < 4)
ISOLATED = np.kron([[1, 2, 1], [3, 1, 1]], [[1, 0], [0, 0]])
UNEVEN = np.array([[1, 10, 1, 0, 100, 10**6], [2, 0, 1, 3, 1000, 1], [1, 1, 0, 10**4, 1, 10**5]])
LARGE = np.tile(PATCHY, (30, 20))  # past the limit for tabulating, at any sigma
FIELD = NoiseField(coverage=0.5, scale=0.15, octaves=2, seed=1)
FAT = Clark2Dt(0.01, 0.05)
EXACT = [sample_size, richness, simpson]

FOUR = Case("4 individuals", NonSpatial(4), 0.2, [ewens, simpson])
HUNDREDS = Case("300 individuals", NonSpatial(300), 0.3, [sample_size, ewens, spectrum])
MILLION = Case("200 of a million", NonSpatial(10**6), 5e-6, [sample_size, ewens, spectrum], fraction=2e-4)
IMPLICIT = Case("spatially implicit", SpatiallyImplicit(12, 40, 0.15), 0.05, EXACT)
MATRIX_MAP = Case("matrix, turnover", MatrixMap(SMALL, SMALL_TURNOVER, MATRIX), 0.1, EXACT)
ISLANDS = Case(
    "matrix, uneven", MatrixMap(np.array([[1, 9, 2]]), 1.0, sparse.csr_array(np.tri(3))), 0.1, EXACT
)
RING = Case("normal, wrap, uniform", KernelMap(np.full((5, 6), 2), 1.0, Normal(0.6), "wrap"), 0.05, [simpson])
PLANE = Case("plane, σ 1.5", Infinite(Normal(1.5)), 0.05, [sample_size, identity], area=(8, 8))
PEERS = [
    Case(f"plane, σ 2, ν {nu}", Infinite(Normal(2.0)), nu, [checks.pycoalescence], area=(32, 32), cost=10)
    for nu in checks.PYCOALESCENCE
]


def _on_map(label: str, kernel: Kernel, edges: Literal["closed", "wrap"], **options: Any) -> list[Case]:
    small, patchy = (
        KernelMap(SMALL, SMALL_TURNOVER, kernel, edges),
        KernelMap(PATCHY, PATCHY_TURNOVER, kernel, edges),
    )
    return [
        Case(f"{label}, {edges}, small", small, 0.1, EXACT, **options),
        Case(f"{label}, {edges}, mask", patchy, 0.05, [sample_size, simpson], mask=CORNER, **options),
    ]


def _infinite_edges(label: str, kernel: Kernel) -> list[Case]:
    patchy = KernelMap(PATCHY, PATCHY_TURNOVER, kernel, "infinite")
    return [
        Case(f"{label}, infinite, small", KernelMap(SMALL, SMALL_TURNOVER, kernel, "infinite"), 0.1, []),
        Case(f"{label}, infinite, mask", patchy, 0.1, [sample_size], mask=CORNER),
    ]


def _hard_normal(label: str, **options: Any) -> list[Case]:
    uneven = KernelMap(UNEVEN, 1.0, Normal(0.5))
    return [
        Case(
            f"{label}, isolated cells, σ 0.3", KernelMap(ISOLATED, 1.0, Normal(0.3)), 0.01, EXACT, **options
        ),
        Case(f"{label}, demes 1 to 1e6", uneven, 0.1, [simpson], mask=UNEVEN <= 10, cost=2, **options),
        Case(f"{label}, σ 0", KernelMap(SMALL, SMALL_TURNOVER, Normal(0.0)), 0.1, EXACT, **options),
        Case(f"{label}, ν 1", uneven, 1.0, [only_singletons], mask=UNEVEN <= 10, **options),
    ]


def _on_noise(label: str, kernel: Kernel) -> list[Case]:
    rare = replace(FIELD, coverage=0.01)
    return [
        Case(f"noise, {label}", Noise(kernel, FIELD), 0.1, [], area=(8, 10)),
        Case(f"noise, {label}, coverage 0.01", Noise(kernel, rare), 0.1, [], area=(40, 50), cost=2),
    ]


def _square(label: str, dispersal: dict[str, Any]) -> Case:
    """The check lays out the plane itself, at each cell size."""
    check = partial(cell_sizes.same_richness, dispersal=dispersal)
    return Case(f"2.7 km square, {label}", Infinite(Normal(0.0)), 1e-6, [check], cost=200)


def _in_both_engines(*cases: Case) -> list[Case]:
    found = []
    for case in cases:
        # The sequential engine is slow, so it runs less where theory checks the case too.
        sequential = partial(checks.sequential, share=0.1 if set(case.checks) - {sample_size} else 0.5)
        found.append(replace(case, checks=[*case.checks, sequential, checks.back_ends]))
    return found


# The keys are the groups of `driftlab.study.validation`.
CASES = {
    "quick": [
        replace(case, checks=[*case.checks, checks.back_ends])
        for case in (FOUR, HUNDREDS, MILLION, IMPLICIT, MATRIX_MAP, ISLANDS, RING, PLANE, *PEERS)
    ]
    + [forecasts.POND],
    "sequential": [
        replace(case, name=f"{case.name}, sequential", engine="sequential", cost=5)
        for case in (IMPLICIT, MATRIX_MAP, *_on_map("Clark", Clark2Dt(0.7), "wrap"))
    ],
    "non_spatial": _in_both_engines(
        FOUR,
        HUNDREDS,
        MILLION,
        Case("40 of 1e12, ν 1e-12", NonSpatial(10**12), 1e-12, [sample_size, ewens], fraction=4e-11),
        Case("50 individuals, ν 1", NonSpatial(50), 1.0, [ewens]),
    ),
    "matrix": _in_both_engines(
        IMPLICIT,
        replace(IMPLICIT, name="spatially implicit, ν 1", speciation=1.0),
        MATRIX_MAP,
        ISLANDS,
        RING,
        Case("isolated cells, σ 0.3, ν 1e-7", KernelMap(ISOLATED, 1.0, Normal(0.3)), 1e-7, EXACT),
    ),
    "tabulated_map": _in_both_engines(
        *_on_map("normal", Normal(0.8), "closed"),
        *_on_map("normal", Normal(0.8), "wrap"),
        *_hard_normal("normal"),
    ),
    "normal_map": _in_both_engines(
        *_on_map("rejection", Normal(0.8), "closed", by_rejection=True),
        *_on_map("rejection", Normal(0.8), "wrap", by_rejection=True),
        *_hard_normal("rejection", by_rejection=True),
    ),
    "normal_map_edges": _in_both_engines(
        *_infinite_edges("normal", Normal(0.8)),
        Case("normal, 42,000 cells", KernelMap(LARGE, 1.0, Normal(1.0)), 0.1, [], fraction=0.02, cost=100),
    ),
    "clark_map": _in_both_engines(
        *_on_map("Clark", Clark2Dt(0.7), "closed"),
        *_on_map("Clark", Clark2Dt(0.7), "wrap"),
        Case("Clark, closed, tail 0.05", KernelMap(SMALL, SMALL_TURNOVER, FAT), 0.1, EXACT),
        Case(
            "Clark, demes 1 to 1e6",
            KernelMap(UNEVEN, 1.0, Clark2Dt(0.1, 4.0)),
            0.1,
            [simpson],
            mask=UNEVEN <= 10,
            cost=10,
        ),
    ),
    "clark_map_edges": _in_both_engines(
        *_infinite_edges("Clark", Clark2Dt(0.7)),
        Case("Clark, wrap, tail 0.05", KernelMap(PATCHY, 1.0, FAT, "wrap"), 0.05, [simpson], mask=CORNER),
    ),
    "normal_plane": _in_both_engines(
        PLANE,
        Case("plane, σ 0.4, deme 3", Infinite(Normal(0.4), 3), 0.03, [identity], area=(4, 4)),
        Case("plane, σ 0, deme 5", Infinite(Normal(0.0), 5), 0.1, [simpson], area=(2, 3)),
        Case("plane, σ 0, deme 1", Infinite(Normal(0.0)), 1e-9, [only_singletons], area=(2, 3)),
        *(replace(case, cost=20) for case in PEERS),
    ),
    "clark_plane": _in_both_engines(
        Case("plane, Clark", Infinite(Clark2Dt(1.5)), 0.05, [sample_size, identity], area=(8, 8)),
        Case("plane, Clark, deme 3", Infinite(Clark2Dt(0.5, 2.5), 3), 0.05, [identity], area=(4, 4)),
        Case("plane, Clark, tail 0.05", Infinite(FAT), 0.1, [simpson], area=(6, 7)),
    ),
    "normal_noise": _in_both_engines(*_on_noise("normal", Normal(0.8))),
    "clark_noise": _in_both_engines(*_on_noise("Clark", Clark2Dt(0.7))),
    "around_maps": _in_both_engines(*extensions.AROUND),
    "reproduction": _in_both_engines(*extensions.REPRODUCTION),
    "short_forms": [
        *_in_both_engines(extensions.EFFORT, extensions.POOL),
        *(
            replace(case, checks=[*case.checks, checks.back_ends])
            for case in (extensions.AGES, extensions.GRADUAL)
        ),
    ],
    "forecasts": [forecasts.POND, forecasts.LAKE, *forecasts.ON_MAPS, *forecasts.WITH_ORIGINS],
    "events": [
        Case("one lineage, σ 0.6, deme 50", Infinite(Normal(0.6), 50), 0.1, [events.times, events.jumps]),
        Case("one lineage, σ 3", Infinite(Normal(3.0)), 0.3, [events.times, events.jumps]),
        Case("one lineage, Clark", Infinite(Clark2Dt(2.0)), 0.25, [events.times, events.jumps]),
        Case("one lineage, tail 0.05", Infinite(FAT), 0.5, [events.times, events.jumps]),
        Case("one lineage, matrix", MATRIX_MAP.landscape, 0.2, [events.times]),
    ],
    "normal_cell_sizes": [_square("normal", cell_sizes.NORMAL)],
    "clark_cell_sizes": [_square("Clark", cell_sizes.CLARK)],
    "expected_maps": expected_maps.CASES,
    "plans": plans.CASES,
    **multiscale.CASES,
    "multiscale_origins": forecasts.ON_THE_LADDER,
    "fits": fits.CASES,
}
