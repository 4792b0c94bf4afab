"""One line of the accuracy summary."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from driftkernels.backend import Backend
from driftkernels.mathfn.screen import BINS


@dataclass(frozen=True)
class Row:
    """The defaults are those of a check that was not run."""

    check: Literal["ulp", "edge case", "equal bits"]
    function: str
    dtype: str
    backend: Backend
    verdict: Literal["pass", "fail", "not run"] = "not run"
    inputs: int = 0
    max_ulp: float = math.nan
    max_steps: float = math.nan
    bound: int = 0
    worst_input: str = ""
    worst_result: str = ""
    beyond_bound: int = 0
    excused: int = 0
    exhaustive: bool = False
    special_inputs: int = 0
    random_inputs: int = 0
    screen: str = ""
    bound_source: str = ""
    note: str = ""
    histogram: np.ndarray = field(default_factory=lambda: np.zeros(BINS, np.int64), compare=False)


def all_or_nothing(wrong: int) -> dict[str, Any]:
    """The fields of a check whose results are either right or wrong."""
    error = math.inf if wrong else 0.0
    return {
        "verdict": "fail" if wrong else "pass",
        "max_ulp": error,
        "max_steps": error,
        "beyond_bound": wrong,
    }
