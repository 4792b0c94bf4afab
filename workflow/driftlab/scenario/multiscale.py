"""Whether the multiscale engine can run a setup, and what that will cost."""

import math

import numpy as np

from driftkernels.coalescence import jumps
from driftkernels.coalescence.landscape import Clark2Dt, Infinite, KernelMap, MatrixMap
from driftkernels.multiscale.costs import expected_records
from driftkernels.multiscale.engine import MARGIN
from driftkernels.multiscale.graph import NoLadder
from driftkernels.multiscale.ladder import FIRST_SCALE, check
from driftkernels.multiscale.maps import Size, size_of
from driftkernels.multiscale.method import Method, choose
from driftkernels.multiscale.schedule import Schedule
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.scenario.scenario_file import Setup

EXACT_FOR = MARGIN * FIRST_SCALE  # turnovers
MOST_PAIRS = 1e12
# Measured on one core, to within a factor of two.
SECONDS_PER_NODE, SECONDS_PER_EDGE, SECONDS_PER_PAIR = 1e-5, 3e-7, 1e-8
BYTES_PER_NODE, BYTES_PER_EDGE, BYTES_PER_CELL = 700, 45, 12
EVENTS_PER_ANCESTOR, SECONDS_PER_DRAW, SECONDS_PER_STEPPED_RECORD = 100, 6e-7, 1.3e-7
BYTES_PER_FAMILY, BYTES_PER_KEPT_RECORD = 48, 40
FAT_TAILS_COST = 3  # with a tail of 1 or more, as each cell then has many more neighbours
EVENTS_EARLY, EVENTS_PER_RUNG = 5, 200  # of the simplest kind: for each exact turnover, and for each rung


def check_ladder(setup: Setup) -> None:
    oldest = setup.periods[-1].landscape
    try:
        check(oldest)
        for period in setup.periods:
            if isinstance(period.landscape, KernelMap):
                check(period.landscape)
    except NoLadder as reason:
        raise InputError(
            f"`engine: multiscale` cannot run this, as {reason}; use `engine: independent`"
        ) from None
    if isinstance(oldest, KernelMap):
        kernels = {getattr(period.landscape, "kernel", None) for period in setup.periods}
        if oldest.edges == "infinite" and len(kernels) > 1:
            raise InputError(
                "`engine: multiscale` cannot run a history of `dispersal` with `edges: infinite`; "
                "use `engine: independent`"
            )
        remedy = "choose a larger `grid.cell_size`, or use `engine: independent`"
        if size_of(oldest).pairs > MOST_PAIRS:
            raise InputError(
                f"dispersal joins over {MOST_PAIRS:.0e} pairs of cells, too many for a ladder; {remedy}"
            )
    require_memory(ladder_cost(setup)[0], "the ladder", "choose a larger `grid.cell_size` or a smaller map")


def method_of(setup: Setup, community: bool, drift: float = 0.0) -> Method:
    return choose(
        setup.timeline, [period.landscape for period in setup.periods], setup.sample, community, drift
    )


def ladder_cost(setup: Setup) -> tuple[float, float]:
    """In bytes and seconds of one core."""
    match oldest := setup.periods[-1].landscape:
        case KernelMap():
            size = size_of(oldest)
        case MatrixMap(demes, _, matrix):
            size = Size(int(np.count_nonzero(demes)), matrix.nnz, 0, demes.size)
        case _:
            return 0, 0
    return (
        size.nodes * BYTES_PER_NODE + size.edges * BYTES_PER_EDGE + size.grid * BYTES_PER_CELL,
        size.nodes * SECONDS_PER_NODE + size.edges * SECONDS_PER_EDGE + size.pairs * SECONDS_PER_PAIR,
    )


def effort_on(landscape: object) -> float:
    """The factor by which a fat tail slows the climb and the steps of large cells."""
    kernel = getattr(landscape, "kernel", None)
    return FAT_TAILS_COST / min(max(kernel.tail, 0.5), 1) ** 3 if isinstance(kernel, Clark2Dt) else 1


def _leaving(setup: Setup) -> float:
    """The share of births whose parent is in another cell."""
    if isinstance(setup.landscape, KernelMap | Infinite):
        return jumps.tabulate(setup.landscape.kernel).leaving
    return setup.timeline.epochs[0].scenario.mobility


def records(setup: Setup) -> float:
    """The lineages that the individuals of a cell still belong to when the ladder begins, over all cells."""
    cells = int(setup.sample.lengths.sum())
    each, deme = setup.sample.size / cells, getattr(setup.landscape, "deme", 0)
    if isinstance(setup.landscape, KernelMap | MatrixMap):
        deme = setup.landscape.demes.sum() / np.count_nonzero(setup.landscape.demes)
    migrants = max(deme * _leaving(setup), 1e-9)
    return cells * min(each, 1 + deme / EXACT_FOR + migrants * math.log1p(each / migrants))


def most_records(schedule: Schedule, speciation: float) -> float:
    """Of any run at any stage, roughly. `speciation` is that of the long run, before the steps."""
    speciation = max(speciation, *(max(stage.epoch.speciation) for stage in schedule.stages))
    return max(expected_records(stage, speciation) for stage in schedule.stages)


def events(setup: Setup, speciation: float, neighbourhood: float) -> float:
    """Of one traced run. Lineages thin out as individuals / time, to about a neighbourhood's species."""
    size, oldest = setup.sample.size, setup.timeline.epochs[setup.timeline.first_on_oldest]
    everybody, leaving = max(size, oldest.scenario.individuals), _leaving(setup)
    exact = min(EXACT_FOR + oldest.start * oldest.scenario.turnover, 1 / speciation)
    times = EXACT_FOR * 4.0 ** np.arange(max(0, math.ceil(math.log(1 / (speciation * EXACT_FOR), 4))))
    lineages = np.minimum(size, 1 + neighbourhood + everybody / times)
    early = everybody * math.log1p(exact * size / everybody) + min(size, neighbourhood) * exact
    return EVENTS_EARLY * early + EVENTS_PER_RUNG * float(
        np.minimum(1, leaving * times / EXACT_FOR) @ lineages
    )
