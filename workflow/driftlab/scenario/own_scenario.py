"""A scenario from a user's Python file. docs/extending.md says what the file defines."""

import functools
import hashlib
import json
import tokenize
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numba import uint64

from driftkernels.coalescence import landscape as plain
from driftkernels.coalescence.cells import cell_at
from driftkernels.coalescence.scenarios import tabulate
from driftkernels.coalescence.scenarios.interface import Scenario, deme, move, rates
from driftkernels.compiled import cpu_kernel
from driftkernels.random import hashed
from driftlab.runtime import own_code
from driftlab.runtime.errors import InputError
from driftlab.study.scenario import OwnScenario

PLACE = "scenario.file"


@dataclass(frozen=True)
class OwnLandscape:
    """It holds the file's text, so that scenario.nc is all that a simulation needs."""

    file: str
    source: str
    settings: str  # as JSON


Landscape = plain.Landscape | OwnLandscape


@dataclass(frozen=True, eq=False)
class _WithSource(Scenario):
    source: str = ""

    @functools.cached_property
    def digest(self) -> str:
        # The methods decide the events as much as the tables do.
        return hashlib.sha256((super().digest + self.source).encode()).hexdigest()[:32]


def read(scenario: OwnScenario) -> OwnLandscape:
    try:
        with tokenize.open(scenario.file) as file:
            return OwnLandscape(scenario.file, file.read(), json.dumps(scenario.settings, sort_keys=True))
    except (OSError, SyntaxError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{PLACE}: cannot read {scenario.file}: {cause}; name a Python file") from None


@tabulate.register
def _tabulate(landscape: OwnLandscape) -> Scenario:
    try:
        define = own_code.run(landscape.source, landscape.file).get("scenario")
        made = define(**json.loads(landscape.settings)) if define else None
    except Exception as error:
        raise own_code.mistake(PLACE, landscape.file, error) from None
    if not isinstance(made, Scenario):
        raise InputError(
            f"{PLACE}: {landscape.file} should define a function `scenario` that returns a Scenario; "
            "see docs/extending.md"
        )
    _name_apart(made.tables)
    return _WithSource(**{key.name: getattr(made, key.name) for key in fields(made)}, source=landscape.source)


def _name_apart(tables: Any) -> None:
    """numba knows a tuple by its class's name, so it would run an edited file with the old methods."""
    if isinstance(tables, tuple):
        if (kind := type(tables)).__module__ == own_code.MODULE:
            kind.__name__ = f"{kind.__qualname__.rpartition('.')[2]}_{id(kind):x}"
        for part in tables:
            _name_apart(part)


def demes(landscape: OwnLandscape, first: int, width: int, height: int) -> np.ndarray:
    """The slots in each cell of a box from column and row `first`. It tries a move from each of them too."""
    tables, found = tabulate(landscape).tables, np.zeros((height, width), np.int64)
    try:
        sound, x, y = _survey(tables, first, found)
    except Exception as error:
        raise own_code.mistake(PLACE, landscape.file, error) from None
    if not sound:
        raise InputError(
            f"{PLACE}: {landscape.file}: `move` took a lineage from the cell ({x}, {y}) to a slot that "
            "does not exist; return a level below the `deme` of the cell that it goes to"
        )
    return found


@cpu_kernel
def _survey(tables: Any, first: int, found: np.ndarray) -> tuple[bool, int, int]:
    for row, column in np.ndindex(found.shape):
        cell = cell_at(first + column, first + row)
        found[row, column] = deme(tables, cell)
        if found[row, column] and rates(tables, cell)[1]:
            draw, fresh = hashed(cell, uint64(0), uint64(0))
            target, level = move(tables, cell, draw, fresh)
            if uint64(level) >= uint64(deme(tables, target)):
                return False, first + column, first + row
    return True, 0, 0
