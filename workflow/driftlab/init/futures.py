"""The futures and the plan that the flags of `driftlab init` ask for."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from driftlab.init.options import Wishes, in_words
from driftlab.init.sizing import ROUND_SIZES
from driftlab.init.source import Source
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.runtime.errors import InputError, log
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import number
from driftlab.study.plans import reference_names

# After which species are counted. A clearing adds the year in which it ends.
GENERATIONS, GENERATIONS_WITH_CLEARING = [0, 2, 4, 20, 200], [0, 1, 10, 40]
THINNED = {"half the trees": {"density": 0.5}, "a quarter of the trees": {"density": 0.25}}
AS_USUAL, WITH_RESERVES = "as usual", "{}, with reserves"
CLEARING_YEARS, GUESSED_LOSS = 75, 0.5  # the second is the share that goes where a plan is given no threat
UNITS, LEAST_DEPTHS = 3000, 4  # of a plan: about how many, and the side of each in depths of the edge


class Futures:
    """It prints what each one keeps."""

    def __init__(self, wishes: Wishes, source: Source) -> None:
        self.wishes, self.source = wishes, source
        self.keys: dict[str, Any] = {}  # of each future
        self.hectares: dict[str, float] = {}  # that each has in the end, where that is known
        self.assumed: dict[str, float] = {}
        self.until: int | None = None
        self.reserved, self.in_reserves = np.zeros_like(source.cover), {}
        if wishes.reserves:
            self.reserved = source.reserved(wishes.reserves)
            self.in_reserves = source.keys(source.habitat) | {"within": source.path(wishes.reserves)}
        if wishes.past or wishes.hectares_a_year or (wishes.protect and not (wishes.keep or wishes.later)):
            self._add_clearing()
        self._add_kept()
        self._add_later()
        if self.in_reserves and not self.keys:
            self._add("only reserves", {"habitat": self.in_reserves}, source.held.area(self.reserved))
        for name, area in self.hectares.items():
            print(
                f"The future {name!r} has {area / source.hectares:.1%} of today's {source.hectares:,.0f} ha."
            )
        if not self.keys:
            self.keys = THINNED
            self.assumed = {
                f"forecast.futures.{name}.density": each["density"] for name, each in THINNED.items()
            }
        self.least = min(filter(None, [source.hectares, *self.hectares.values()]))
        self.baseline = self._baseline()

    def _add(self, name: str, keys: dict[str, Any], hectares: float | None = None) -> None:
        if name in self.keys:
            raise InputError("--keep, --later: two futures have one name; give each its own")
        self.keys[name] = keys
        if hectares is not None:
            self.hectares[name] = hectares

    def _add_kept(self) -> None:
        source, area = self.source, self.source.held.area
        for name, cells in self.wishes.keep:
            kept = source.picked(cells, "--keep")
            if gained := area(kept & ~source.cover):
                log.warning(
                    "in the future %r, %s ha that are no habitat today become habitat at once. --keep names "
                    "the classes that stay habitat, and not those that are cleared",
                    name, number(gained, 3),
                )  # fmt: skip
            self._add(name, {"habitat": source.keys(cells)}, area(kept))
            if self.in_reserves:
                both = {"any_of": [source.keys(cells), self.in_reserves]}
                self._add(WITH_RESERVES.format(name), {"habitat": both}, area(kept | self.reserved))

    def _add_later(self) -> None:
        for year, file in self.wishes.later:
            name, when = f"as in {year or Path(file).stem}", {"year": year} if year else {}
            habitat = self.source.keys(self.source.habitat, file)
            self._add(name, when | {"habitat": habitat}, self.source.hectares_in(file, "--later"))
            if self.in_reserves:
                self._add(
                    WITH_RESERVES.format(name), when | {"habitat": {"any_of": [habitat, self.in_reserves]}}
                )

    def _add_clearing(self) -> None:
        wishes, source = self.wishes, self.source
        self.until = wishes.until or wishes.start_year + CLEARING_YEARS
        years, rate = self.until - wishes.start_year, wishes.hectares_a_year
        risk: Any = "edge"
        guesses = [] if wishes.until else ["until"]
        if wishes.past:
            past, lost = self._past()
            rate, risk = rate or _rounded(lost / (wishes.past_years or 1)), {"past": past}
            print(f"The past lost {number(lost, 3)} ha, and {rate:,g} ha a year go until {self.until}.")
        if not rate:
            rate, guesses = _rounded(GUESSED_LOSS * source.hectares / years), [*guesses, "hectares_a_year"]
            log.warning(
                "a plan needs a threat, so %s ha a year are taken to go from the edges until %d. Give the "
                "real one with --past, --hectares-a-year, --keep or --later",
                number(rate, 3), self.until,
            )  # fmt: skip
        clearing: dict[str, Any] = {"hectares_a_year": rate, "until": self.until, "risk": risk}
        left = max(source.hectares - rate * years, 0)
        self._add(AS_USUAL, {"clearing": clearing}, left)
        if wishes.reserves:
            spared = {"clearing": clearing | {"spare": source.path(wishes.reserves)}}
            self._add(WITH_RESERVES.format(AS_USUAL), spared, max(left, source.held.area(self.reserved)))
        self.assumed = {
            f"forecast.futures.{name}.clearing.{key}": clearing[key] for name in self.keys for key in guesses
        }

    def _past(self) -> tuple[dict[str, Any], float]:
        """The map of what was lost, and its hectares."""
        source, past = self.source, self.wishes.past
        if isinstance(past, str):
            if not (lost := source.lost_since(past)).any():
                raise InputError(f"--past: {past} has no habitat that --map lacks; give an earlier map")
            keys = source.keys(source.habitat, past) | {"without": source.keys(source.habitat)}
            return keys, source.held.area(lost)
        if ((lost := source.picked(past, "--past")) & source.cover).any():
            raise InputError(
                f"--past, {in_words(past)}, overlaps --habitat, {in_words(source.habitat)}; name only the "
                "classes that were lost"
            )
        return source.keys(past), source.held.area(lost)

    def _baseline(self) -> str:
        """Reserves are judged by what they save from a clearing, and a plan by what it adds to them."""
        if not self.wishes.protect:
            return next((name for name in self.keys if WITH_RESERVES.format(name) in self.keys), UNCHANGED)
        for name in self.keys:
            if self.hectares.get(name, math.inf) < self.source.hectares:
                return WITH_RESERVES.format(name) if self.in_reserves else name
        raise InputError("--protect needs a future that loses habitat; add --past or --hectares-a-year")

    def _plan_name(self) -> str:
        return f"best {100 * (self.wishes.protect or 0):.6g}%"

    def plans(self, cell_size: float) -> dict[str, Any]:
        """Units are squares that are no smaller than the cells, and not mostly edge."""
        if not (share := self.wishes.protect):
            return {}
        side = math.sqrt(self.source.hectares * SQUARE_METRES_PER_HECTARE / UNITS)
        least = max(side, cell_size, LEAST_DEPTHS * (self.wishes.edge or 0))
        size = next((each for each in ROUND_SIZES if each >= least), ROUND_SIZES[-1])
        print(
            f"The plan takes {100 * share:.6g}% of the habitat that {self.baseline!r} could lose, in "
            f"squares of {size:g} m."
        )
        return {self._plan_name(): {"action": "protect", "share": share, "units": {"size": size}}}

    def names(self) -> list[str]:
        """Of all that are simulated beside the unchanged one."""
        plan = self._plan_name()
        return [*self.keys, *([plan, *reference_names(plan)] if self.wishes.protect else [])]

    def years(self) -> list[int]:
        """Those in which species are counted."""
        wishes, generations = self.wishes, GENERATIONS_WITH_CLEARING if self.until else GENERATIONS
        years = {wishes.start_year + math.ceil(each * wishes.generation_years) for each in generations}
        return sorted(years | set(filter(None, [self.until, *(each.year for each in wishes.later)])))


def _rounded(rate: float) -> float:
    return float(f"{rate:.3g}")
