"""The settings of one replicate of an experiment with `posterior`."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from driftlab.runtime import artefacts
from driftlab.study.experiment import Experiment
from driftlab.study.fit import with_values


class Draw(TypedDict):
    posterior: Any  # a fit's file, or each key's draws
    keys: Sequence[str]
    number: int


def drawn_values(posterior: Any, keys: Sequence[str]) -> dict[str, np.ndarray]:
    if isinstance(posterior, dict):
        return {key: np.array(posterior[key]) for key in keys}
    with artefacts.open_lazily(posterior, "fit") as fit:
        return {key: fit["draws"].sel(key=key).values for key in keys}


def at_draw(experiment: Experiment, draw: Draw | None) -> Experiment:
    """One replicate, with the draw's values and a seed of its own."""
    if not draw:
        return experiment
    values = {
        key: each[draw["number"]] for key, each in drawn_values(draw["posterior"], draw["keys"]).items()
    }
    seed = int(np.random.default_rng([experiment.seed, draw["number"]]).integers(1 << 63))
    return with_values(experiment, values).model_copy(update={"seed": seed})
