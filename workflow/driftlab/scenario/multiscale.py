"""Whether the multiscale engine can run a setup, and what that will cost."""

import math

import numpy as np

from driftkernels.coalescence import jumps
from driftkernels.coalescence.landscape import Infinite, KernelMap, MatrixMap
from driftkernels.multiscale.course import Stage
from driftkernels.multiscale.engine import MARGIN
from driftkernels.multiscale.graph import NoLadder
from driftkernels.multiscale.ladder import FIRST_SCALE, check
from driftkernels.multiscale.large_cells import DRAWN, LargeCells, large_cells
from driftkernels.multiscale.maps import Size, size_of
from driftkernels.multiscale.start import FEWEST, WORTH_IT
from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory
from driftlab.scenario.scenario_file import Setup

EXACT_FOR = MARGIN * FIRST_SCALE  # turnovers
MOST_PAIRS = 1e12
# Measured on one core, to within a factor of two.
SECONDS_PER_NODE, SECONDS_PER_EDGE, SECONDS_PER_PAIR = 1e-5, 3e-7, 1e-8
BYTES_PER_NODE, BYTES_PER_EDGE, BYTES_PER_CELL = 700, 45, 12
EVENTS_PER_DRAWN_CELL, EVENTS_PER_ANCESTOR = 6000, 140
SECONDS_PER_STEPPED_RECORD, BYTES_PER_STEPPED_RECORD, BYTES_PER_ANCESTOR = 4.5e-7, 100, 80
FAT_TAILS_COST = 3  # in large cells, each of which then has many more neighbours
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


def abundances_alone(setup: Setup, community: bool) -> bool:
    """Whether nobody's place matters. A loss's baseline starts as its other cases do, to share luck."""
    return not community and len(setup.periods) == 1 and not setup.first_stream


def in_large_cells(setup: Setup, community: bool) -> LargeCells | None:
    if abundances_alone(setup, community):
        return None
    return large_cells(setup.timeline, [period.landscape for period in setup.periods], setup.sample)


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


def stepped_records(stage: Stage, speciation: float) -> float:
    """The species in each large cell, summed. A cell's θ is as on the plane, at most the whole map's."""
    deme, leaving = float(stage.demes.mean()), max(stage.leaving(), 1e-30)
    plane = math.pi * leaving * deme / math.log(math.e + 16 * leaving / speciation)
    theta = deme * speciation + 1 / (1 / plane + 1 / (stage.demes.sum() * speciation))
    founders = deme * (leaving + speciation) * math.log1p(1 / (leaving + speciation))
    return len(stage.demes) * min(deme, 1 + theta * math.log1p(founders / theta))


def drawn_ancestors(large: LargeCells) -> float:
    """Of one run, over all cells."""
    oldest = large.course.stages[0]
    generations = DRAWN * large.course.lengths[0] * oldest.epoch.scenario.turnover
    return max(FEWEST * len(oldest.demes), float(oldest.demes.sum()) / generations)


def events(setup: Setup, community: bool, speciation: float, neighbourhood: float) -> float:
    """Of one run. Its lineages thin out as individuals / time, down to about a neighbourhood's species."""
    size, cells, oldest = setup.sample.size, int(setup.sample.lengths.sum()), setup.timeline.epochs[-1]
    everybody, leaving = max(size, oldest.scenario.individuals), _leaving(setup)
    plain = not community and len(setup.periods) == 1 and oldest.scenario.individuals and leaving < 0.5
    all_over = 2 * cells > np.count_nonzero(getattr(setup.landscape, "demes", 0))
    if plain and all_over and size > WORTH_IT * FEWEST * cells:
        return EVENTS_PER_DRAWN_CELL * cells
    exact = min(EXACT_FOR + oldest.start * oldest.scenario.turnover, 1 / speciation)
    times = EXACT_FOR * 4.0 ** np.arange(max(0, math.ceil(math.log(1 / (speciation * EXACT_FOR), 4))))
    lineages = np.minimum(size, 1 + neighbourhood + everybody / times)
    early = everybody * math.log1p(exact * size / everybody) + min(size, neighbourhood) * exact
    return EVENTS_EARLY * early + EVENTS_PER_RUNG * float(
        np.minimum(1, leaving * times / EXACT_FOR) @ lineages
    )
