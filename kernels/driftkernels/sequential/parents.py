"""Where a lineage's parent is.

A cell's parents are split into a share that is known to stay, whose rings the Gillespie loop skips, and the
rest, which `move` draws. On the grid that split is exact. Off it the first share is a lower bound, and a
move may end where it began.
"""

import math

import numpy as np
from numba.extending import register_jitable

from driftkernels.coalescence.jumps import whole_step
from driftkernels.coalescence.noise import is_habitat
from driftkernels.sequential.rounded import FARTHEST
from driftkernels.sequential.tables import Tables

Generator = np.random.Generator
HALF_TORUS = 2**31
CELLS_PER_TRY = 20  # summing this many cells of a window costs about as much as one random jump


@register_jitable
def on_grid(tables: Tables, x: int, y: int) -> bool:
    return 0 <= y < tables.demes.shape[0] and 0 <= x < tables.demes.shape[1]


@register_jitable
def original(tables: Tables, x: int, y: int) -> tuple[int, int]:
    """The cell that this one is a copy of, or else itself."""
    return (x % tables.demes.shape[1], y % tables.demes.shape[0]) if tables.repeats else (x, y)


@register_jitable
def deme_at(tables: Tables, x: int, y: int) -> int:
    x, y = original(tables, x, y)
    if on_grid(tables, x, y):
        return tables.demes[y, x]
    left, top, scale = tables.coarse_place
    if 0 <= y - top < scale * tables.coarse.shape[0] and 0 <= x - left < scale * tables.coarse.shape[1]:
        return tables.coarse[(y - top) // scale, (x - left) // scale]
    if tables.patchy and not is_habitat(tables.field, x, y):
        return 0
    return tables.outside_deme


@register_jitable
def staying_and_moving(tables: Tables, x: int, y: int) -> tuple[float, float]:
    """The two shares of a habitat cell's parents. Each keeps its digits when the other is nearly 1."""
    if not tables.plain:
        return 0.0, 1.0
    if on_grid(tables, x, y):
        if math.isnan(tables.away[y, x]):
            inside, outside = _weights(tables, x, y)
            tables.away[y, x] = inside + outside  # threads that race here write the same value
        home, away = tables.home[y, x], tables.away[y, x]
    else:
        home, plain, extra = _envelope(tables, _to_dense(tables, x, y))
        away = plain + extra
    return home / (home + away), away / (home + away)


@register_jitable
def move(tables: Tables, x: int, y: int, random: Generator) -> tuple[int, int]:
    if len(tables.starts):
        return _from_matrix(tables, x, y, random)
    if not tables.plain:
        return _from_anywhere(tables, x, y, random)
    if not on_grid(tables, x, y):
        return _from_plane(tables, x, y, random)
    tries = _chance_beyond(tables, 0.5) * tables.largest_deme / tables.away[y, x]
    if tries * CELLS_PER_TRY > tables.window.size:
        return _from_window(tables, x, y, random)
    while True:
        to_x, to_y = _jump(tables, x, y, 0.5, random)
        if (to_x != x or to_y != y) and random.random() * tables.largest_deme < deme_at(tables, to_x, to_y):
            return to_x, to_y


@register_jitable
def _from_anywhere(tables: Tables, x: int, y: int, random: Generator) -> tuple[int, int]:
    while True:
        to_x, to_y = _jump(tables, x, y, 0.0, random)
        column, row = original(tables, to_x, to_y)
        mapped = on_grid(tables, column, row)
        factor = tables.reproduction[row, column] if mapped else tables.outside_reproduction
        if random.random() * tables.heaviest < factor * deme_at(tables, to_x, to_y):
            return to_x, to_y


@register_jitable
def _from_plane(tables: Tables, x: int, y: int, random: Generator) -> tuple[int, int]:
    distance = _to_dense(tables, x, y)
    home, plain, extra = _envelope(tables, distance)
    part = random.random() * (plain + extra)
    while part <= plain + extra:
        least, low, high = 0.5, 0, tables.outside_deme
        if part > plain:
            least, low, high = distance, tables.outside_deme, tables.largest_deme
        to_x, to_y = _jump(tables, x, y, least, random)
        if low + random.random() * (high - low) < deme_at(tables, to_x, to_y):
            return to_x, to_y
        part = random.random() * (plain + extra + home)  # a rejected jump starts the whole draw again
    return x, y


@register_jitable
def _envelope(tables: Tables, distance: float) -> tuple[float, float, float]:
    """Bounds on the weights of jumps too short to leave, of the plane's slots, and of denser cells' extra."""
    beyond = _chance_beyond(tables, 0.5)
    extra = _chance_beyond(tables, distance) * (tables.largest_deme - tables.outside_deme)
    return (1 - beyond) * tables.outside_deme, beyond * tables.outside_deme, extra


@register_jitable
def _to_dense(tables: Tables, x: int, y: int) -> float:
    """No shorter jump from off the grid reaches a cell that is denser than the plane."""
    left, top, right, bottom = tables.dense
    return min(max(max(left - x, x - right), max(top - y, y - bottom)), HALF_TORUS // 2) - 0.5


@register_jitable
def _radius(tables: Tables, cells: float) -> float:
    """No shorter jump is rounded to more than so many cells along an axis: 0.5, 1.5 and so on."""
    if cells < 1:
        return min(tables.stays[0], tables.stays[1] / tables.aspect)
    return cells / max(tables.aspect, 1.0)


@register_jitable
def _chance_beyond(tables: Tables, cells: float) -> float:
    if tables.spread == 0:
        return 0.0
    radius = _radius(tables, cells)
    scaled = radius * radius / tables.spread
    return math.exp(-tables.tail * math.log1p(scaled) if tables.tail else -scaled)


@register_jitable
def _jump(tables: Tables, x: int, y: int, cells: float, random: Generator) -> tuple[int, int]:
    """The end of a jump that may go further than so many cells; with 0, of any jump."""
    least = _radius(tables, cells) if cells else 0.0
    exponential = -math.log1p(-random.random())
    if tables.tail:
        beyond = (tables.spread + least * least) * math.expm1(exponential / tables.tail)
    else:
        beyond = tables.spread * exponential
    radius, angle = math.sqrt(least * least + beyond), 2 * math.pi * random.random()
    dx, dy = radius * math.cos(angle), radius * math.sin(angle) * tables.aspect
    if radius > FARTHEST:
        dx, dy = FARTHEST * random.random(), FARTHEST * random.random()
    x, y = x + whole_step(dx, tables.stays[0]), y + whole_step(dy, tables.stays[1])
    if tables.wraps:
        return x % tables.demes.shape[1], y % tables.demes.shape[0]
    return (x + HALF_TORUS) % (2 * HALF_TORUS) - HALF_TORUS, (y + HALF_TORUS) % (2 * HALF_TORUS) - HALF_TORUS


@register_jitable
def _from_matrix(tables: Tables, x: int, y: int, random: Generator) -> tuple[int, int]:
    width = tables.demes.shape[1]
    low, high = tables.starts[y * width + x], tables.starts[y * width + x + 1] - 1
    target = random.random() * tables.running[high]
    while low < high:
        middle = (low + high) // 2
        if target < tables.running[middle]:
            high = middle
        else:
            low = middle + 1
    return tables.parents[low] % width, tables.parents[low] // width


@register_jitable
def _from_window(tables: Tables, x: int, y: int, random: Generator) -> tuple[int, int]:
    inside, outside = _weights(tables, x, y)
    target = random.random() * (inside + outside)
    if target < inside or outside == 0:
        return _scan(tables, x, y, target)[2:]
    while True:
        to_x, to_y = _jump(tables, x, y, _to_edge(tables, x, y), random)
        if not on_grid(tables, to_x, to_y):
            return to_x, to_y


@register_jitable
def _weights(tables: Tables, x: int, y: int) -> tuple[float, float]:
    """The weight of a cell's other parents, on the grid and off it."""
    weight, chance = _scan(tables, x, y, math.inf)[:2]
    off_grid = 1 - chance - tables.home[y, x] / tables.demes[y, x]
    # The bounds remove that difference's rounding error where the edge is out of reach.
    return weight, tables.outside_deme * max(
        0.0, min(off_grid, _chance_beyond(tables, _to_edge(tables, x, y)))
    )


@register_jitable
def _to_edge(tables: Tables, x: int, y: int) -> float:
    height, width = tables.demes.shape
    return min(min(x, width - 1 - x), min(y, height - 1 - y)) + 0.5


@register_jitable
def _scan(tables: Tables, x: int, y: int, target: float) -> tuple[float, float, int, int]:
    """Sum the window's weights and chances until the weight passes `target`; also the last parent met."""
    height, width = tables.demes.shape
    rows, columns = tables.window.shape
    weight, chance, last_x, last_y = 0.0, 0.0, x, y
    for row in range(rows):
        for column in range(columns):
            to_x, to_y = x + column - columns // 2, y + row - rows // 2
            if tables.wraps:
                to_x, to_y = to_x % width, to_y % height
            if 0 <= to_x < width and 0 <= to_y < height and tables.window[row, column] > 0:
                chance += tables.window[row, column]
                if tables.demes[to_y, to_x]:
                    weight += tables.window[row, column] * tables.demes[to_y, to_x]
                    last_x, last_y = to_x, to_y
                    if weight > target:
                        return weight, chance, last_x, last_y
    return weight, chance, last_x, last_y
