"""The settings of one replicate of an experiment with `posterior`."""

import math
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.scenario.scenario_file import Setup
from driftlab.study.draws import Draws
from driftlab.study.experiment import Experiment
from driftlab.study.fit import with_values

SAME_SIZE = 0.01  # relative, for two cells' sides
MOST_ENLARGED = 25  # a sample's individuals, over those of the area that a fit's plots span


class Draw(TypedDict):
    posterior: Any  # a fit's file, or its Draws
    keys: Sequence[str]
    number: int


def draws_of(posterior: Any) -> Draws:
    return posterior if isinstance(posterior, Draws) else Draws.of(artefacts.read(posterior, "fit"))


def at_draw(experiment: Experiment, draw: Draw | None) -> Experiment:
    """One replicate, with the draw's values and a seed of its own."""
    if not draw:
        return experiment
    draws = draws_of(draw["posterior"])
    if "misfit" in draws.facts and experiment.forecast and not experiment.accept_misfit:
        raise InputError(
            "posterior: its fit does not match the census, so a forecast from it may mislead. "
            f"{draws.facts['misfit']} Fit another kernel or scenario or, to forecast all the same, add "
            "`accept_misfit: true` beside `posterior`"
        )
    values = {key: draws[key][draw["number"]] for key in draw["keys"]}
    seed = int(np.random.default_rng([experiment.seed, draw["number"]]).integers(1 << 63))
    return with_values(experiment, values).model_copy(update={"seed": seed})


def check_cells(draw: Draw | None, setup: Setup) -> None:
    """A distance in cells, or the individuals of a cell, hold only for cells as large as the fit's."""
    if not draw:
        return
    draws, size = draws_of(draw["posterior"]), setup.grid.square_size if setup.grid else setup.cell_size
    theirs = draws.facts.get("cell_size")
    if not size or theirs is None or math.isclose(size, theirs, rel_tol=SAME_SIZE):
        return
    for key in draw["keys"]:
        if draws.units.get(key, "").startswith("cells") or key.endswith(".deme"):
            there = "no known size" if math.isnan(theirs) else f"{theirs:.4g} m"
            remedy = "fit `per_hectare` instead" if key.endswith(".deme") else "give both `units: m`"
            raise InputError(
                f"posterior: `{key}` was fitted in cells of {there}, and these have {size:.4g} m; {remedy}"
            )


def check_extent(draw: Draw | None, setup: Setup, experiment: Experiment) -> None:
    """Plots say little of species with wider ranges than they span, and a region's ν hangs on those."""
    if not draw or "speciation" not in draw["keys"]:
        return
    spanned, fraction = draws_of(draw["posterior"]).facts.get("spanned"), experiment.sample.fraction
    individuals = setup.sample.size / (fraction if isinstance(fraction, float) else 1)
    if spanned and individuals > MOST_ENLARGED * spanned:
        others = (
            "the posterior then gives the other keys" if len(draw["keys"]) > 1 else "then remove `posterior`"
        )
        raise InputError(
            f"posterior: this landscape has {individuals / spanned:,.0f} times the individuals of the area "
            "that the fit's plots span, and a speciation probability from so small a part can give many "
            "times too many species. Give the region's number of species as `richness`, in place of any "
            f"`speciation`; {others}"
        )
