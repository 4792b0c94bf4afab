"""What a map's stored numbers stand for: nodata, classes, ranges and densities."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from driftlab.maps.raster import Raster, equal, first_cells, missing_in
from driftlab.runtime.errors import InputError, log
from driftlab.study.maps import MapFile

Role = Literal[
    "habitat",
    "turnover",
    "mask",
    "labels",
    "within",
    "without",
    "outside",
    "reproduction",
    "effort",
    "risk",
    "cost",
    "units",
]
CODES_SHOWN = 20
# The largest numbers of the usual types, and others that mark nodata by custom.
FILLERS = (255, 9999, 32767, 65535, 99999, 2**31 - 1, 2**32 - 1)
FEWEST_CELLS = 10  # a smaller map has no margin to fill


class NotCover(InputError):
    """A map is negative, or has more than the full cover that it may have."""


class Reading:
    """Turns windows of a map into values, and remembers what it met for the checks that need them all.

    `raster` is the map, unless it is polygons. `by_area` says that a `per_hectare` multiplies its values.
    """

    def __init__(
        self, source: MapFile, role: Role, name: str, raster: Raster | None = None, by_area: bool = False
    ) -> None:
        self.source, self.role, self.name, self.raster = source, role, name, raster
        self.densities = source.per_hectare if isinstance(source.per_hectare, dict) else None
        self.classes = list(self.densities or source.classes or [])
        self.is_cover = source.values != "counts" and (
            by_area or bool(source.values) or role in ("within", "without")
        )
        self.nodata = 0  # cells
        self._found: set[float] = set()
        self._picked = False

    @property
    def picks(self) -> bool:
        return bool(self.classes or self.source.between)

    def values(self, stored: np.ndarray, origin: tuple[int, int] = (0, 0)) -> np.ndarray:
        """Finite, with 0 for nodata. `origin` is the window's first row and column."""
        values, missing = np.ma.getdata(stored), missing_in(stored)
        nodata = int(np.count_nonzero(missing))
        self.nodata += nodata
        if nodata and self.source.nodata == "error":
            raise InputError(
                f"{self.name} has no data in {first_cells(missing, origin=origin)}; fill them, or write "
                "`nodata: empty`"
            )
        if self.picks:
            if nodata:
                self._check_tag()
            return self._pick(values, ~missing if nodata else None)
        if nodata:
            values = np.where(missing, values.dtype.type(0), values)
        self._check_range(values, origin)
        if self.role == "mask" and not self.source.resample:
            return values > 0
        return values / 100 if self.source.values == "percent" else values

    def _slack(self, value: float) -> float:
        return self.raster.slack(value) if self.raster else 0.0

    def _check_tag(self) -> None:
        """Refuse to choose a value which the file says is nodata, unless the study says which it is."""
        tag = self.raster.tag if self.raster else None
        if tag is None or self.source.nodata_value is not None:
            return
        between = self.source.between
        # An open-ended range takes in the usual fillers without meaning them.
        inside = between and between[0] < tag < between[1] and tag not in FILLERS and abs(tag) < 999
        if inside or tag in (between or self.classes):
            raise InputError(
                f"{self.name} tags {tag:g} as nodata, and the study chooses that value; write `nodata: "
                f"ignore` if it is a value like the others, or `nodata_value: {tag:g}` if those cells have "
                "no data"
            )

    def _pick(self, values: np.ndarray, known: np.ndarray | None) -> np.ndarray:
        if self.source.between:
            low, high = self.source.between
            with np.errstate(over="ignore"):
                picked = (values >= low - self._slack(low)) & (values <= high + self._slack(high))
            picked = picked if known is None else picked & known
            self._picked = self._picked or bool(picked.any())
            return picked
        picked = np.zeros(values.shape, np.float64 if self.densities else bool)
        for code in self.classes:
            here = equal(values, code, self._slack(code))
            if known is not None:
                here &= known
            if here.any():
                self._found.add(code)
                self._picked = True
                if self.densities:
                    picked[here] = self.densities[code]
                else:
                    picked |= here
        return picked

    def _check_range(self, values: np.ndarray, origin: tuple[int, int]) -> None:
        lowest, highest = values.min(), values.max()
        if lowest < 0 and self.role != "labels":
            raise NotCover(
                f"{self.name} is negative in {first_cells(values < 0, values, origin)}; correct them or, if "
                f"that value marks cells with no data, write `{{file: ..., nodata_value: {lowest!s}}}`"
            )
        if np.isinf(highest) or np.isinf(lowest):
            raise InputError(
                f"{self.name} is infinite in {first_cells(np.isinf(values), values, origin)}; correct them"
            )
        full = 100 if self.source.values == "percent" else 1
        if self.is_cover and highest > full * (1 + 1e-6):
            raise NotCover(
                f"{self.name} should be cover from 0 to {full}, but is more in "
                f"{first_cells(values > full, values, origin)}; {self._remedies(float(highest))}"
            )
        if self.raster and not self.source.values and self.role != "labels" and float(highest) in FILLERS:
            self._check_filler(values, float(highest), origin)

    def _remedies(self, highest: float) -> str:
        remedies = ["`classes: [...]` or `between: [LOW, HIGH]` to choose among codes or amounts"]
        if highest <= 100:
            remedies.append("`values: percent` for percentages")
        elif self.raster:
            remedies.insert(0, f"`nodata_value: {highest:.10g}` if that marks cells with no data")
        if self.role in ("habitat", "outside"):
            remedies.append("`values: counts` for individuals")
        return f"add {', or '.join(remedies)}"

    def _check_filler(self, values: np.ndarray, filler: float, origin: tuple[int, int]) -> None:
        """Refuse a usual mark of nodata that is commoner than all the values just below it."""
        marked = values == filler
        if values.size < FEWEST_CELLS:
            return
        if self.role == "mask" and not values[~marked].any():  # a mask of 0 and 255
            return
        if 2 * np.count_nonzero(marked) > np.count_nonzero(values > 0.9 * filler):
            raise InputError(
                f"{self.name} is {filler:.0f} in {first_cells(marked, origin=origin)}, which often marks "
                f"cells with no data; add `nodata_value: {filler:.0f}` if it does, or else `values: counts`"
            )

    def meaning(self) -> str:
        """What its numbers were taken for, in words."""
        if self.classes:
            return f"class{'es' if len(self.classes) > 1 else ''} {listing(self.classes)}"
        if self.source.between:
            return "values from {:g} to {:g}".format(*self.source.between)
        if self.source.values == "percent":
            return "cover in per cent"
        if self.is_cover:
            return "cover from 0 to 1"
        return "counts" if self.role in ("habitat", "outside") else "values as they stand"

    def finish(self, windows: Iterable[np.ndarray], may_be_empty: bool = False) -> None:
        """Say what was asked for and never met. `windows` are read again only to list what is there."""
        key = "per_hectare" if self.densities else "classes"
        if self.picks and not self._picked:
            codes = np.unique(np.concatenate([_codes(window) for window in windows]))
            if self.source.between:
                held = f"run from {codes[0]:g} to {codes[-1]:g}" if len(codes) else "are all nodata"
                found = f"`between: [{listing(self.source.between)}]`; its values {held}"
            else:
                held = listing(codes) or "none"
                found = f"in `{key}: [{listing(self.classes)}]`; choose among its codes: {held}"
            if not may_be_empty:
                raise InputError(f"{self.name} has no cell {found}")
            log.warning("on the scenario's grid, %s has no cell %s", self.name, found)
        elif absent := [code for code in self.classes if code not in self._found]:
            log.warning("%s has no cell of the class %s, which `%s` names", self.name, listing(absent), key)


def _codes(stored: np.ndarray) -> np.ndarray:
    """A window's lowest values, and its highest."""
    codes = np.unique(np.ma.compressed(stored))
    codes = codes[codes == codes]
    return np.append(codes[: CODES_SHOWN + 1], codes[-1:])


def listing(codes: Iterable[float]) -> str:
    codes = list(codes)
    return ", ".join(f"{code:g}" for code in codes[:CODES_SHOWN]) + ", ..." * (len(codes) > CODES_SHOWN)
