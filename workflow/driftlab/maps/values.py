"""What a map's stored numbers stand for: nodata, classes, ranges and densities."""

from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np

from driftlab.maps.raster import first_cells
from driftlab.runtime.errors import InputError, log
from driftlab.study.maps import MapFile

Role = Literal[
    "habitat", "turnover", "mask", "labels", "within", "without", "outside", "reproduction", "effort"
]
CODES_SHOWN = 20


class Reading:
    """Turns windows of a map into values, and remembers what it met for the checks that need them all."""

    def __init__(self, source: MapFile, role: Role, name: str) -> None:
        self.source, self.role, self.name = source, role, name
        self.densities = source.per_hectare if isinstance(source.per_hectare, dict) else None
        self.classes = list(self.densities or source.classes or [])
        self.nodata = 0  # cells
        self.highest = 0.0
        self._found: set[float] = set()
        self._nodata_found: set[float] = set()
        self._picked = False

    @property
    def picks(self) -> bool:
        return bool(self.classes or self.source.between)

    def values(
        self, stored: np.ndarray, origin: tuple[int, int] = (0, 0), unpack: Callable[[float], float] = float
    ) -> np.ndarray:
        """Finite, with 0 for nodata. `origin` is the window's first row and column."""
        values, missing = np.ma.getdata(stored), self._missing(stored, unpack)
        nodata = int(np.count_nonzero(missing))
        self.nodata += nodata
        if nodata and self.source.nodata == "error":
            raise InputError(
                f"{self.name} has no data in {first_cells(missing, origin=origin)}; fill them, or write "
                "`nodata: empty`"
            )
        if self.picks:
            return self._pick(values, ~missing if nodata else None)
        if nodata:
            values = np.where(missing, values.dtype.type(0), values)
        self._check_range(values, origin)
        return values > 0 if self.role == "mask" and not self.source.resample else values

    def _missing(self, stored: np.ndarray, unpack: Callable[[float], float]) -> np.ndarray:
        values, missing = np.ma.getdata(stored), np.ma.getmaskarray(stored)
        if values.dtype.kind == "f":
            missing = missing | np.isnan(values)
        if (code := self.source.nodata_value) is not None:
            for value in {code, unpack(code)}:  # in a packed file it may be meant either way
                if (marked := _equal(values, value)).any():
                    missing = missing | marked
                    self._nodata_found.add(value)
        return missing

    def _pick(self, values: np.ndarray, known: np.ndarray | None) -> np.ndarray:
        if self.source.between:
            low, high = self.source.between
            with np.errstate(over="ignore"):
                picked = (values >= low) & (values <= high)
            picked = picked if known is None else picked & known
            self._picked = self._picked or bool(picked.any())
            return picked
        picked = np.zeros(values.shape, np.float64 if self.densities else bool)
        for code in self.classes:
            here = _equal(values, code)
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
        self.highest = max(self.highest, float(highest))
        if lowest < 0 and self.role != "labels":
            raise InputError(
                f"{self.name} is negative in {first_cells(values < 0, values, origin)}; correct them or, if "
                f"that value marks cells with no data, write `{{file: ..., nodata_value: {lowest!s}}}`"
            )
        if np.isinf(highest) or np.isinf(lowest):
            raise InputError(
                f"{self.name} is infinite in {first_cells(np.isinf(values), values, origin)}; correct them"
            )
        if highest > 1 + 1e-6 and self.role in ("within", "without"):
            raise InputError(
                f"{self.name} should be cover from 0 to 1, but is more in "
                f"{first_cells(values > 1, values, origin)}; choose its cells with `classes` or `between`"
            )

    def finish(self, windows: Iterable[np.ndarray], may_be_empty: bool = False) -> None:
        """Say what was asked for and never met. `windows` are read again only to list what is there."""
        if len(self._nodata_found) > 1:
            log.warning(
                "%s is packed, and `nodata_value: %g` matches both a stored number and a scaled one; both "
                "count as nodata",
                self.name,
                self.source.nodata_value,
            )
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


def _equal(values: np.ndarray, code: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        # In the map's own type, which is quicker, and in which 0.1 is float32's 0.1.
        return values == (int(code) if values.dtype.kind in "iu" and float(code).is_integer() else code)


def _codes(stored: np.ndarray) -> np.ndarray:
    """A window's lowest values, and its highest."""
    codes = np.unique(np.ma.compressed(stored))
    codes = codes[codes == codes]
    return np.append(codes[: CODES_SHOWN + 1], codes[-1:])


def listing(codes: Iterable[float]) -> str:
    codes = list(codes)
    return ", ".join(f"{code:g}" for code in codes[:CODES_SHOWN]) + ", ..." * (len(codes) > CODES_SHOWN)
