"""What an index holds, and what can be asked of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

MOST_DIMENSIONS = 10
# Within these, no sum of squared differences overflows.
LARGEST = {"float32": 1e18, "float64": 1e150}


class Part(NamedTuple):
    """One array of some shapes, with a row for each shape or one row for all."""

    name: str
    values: Any  # a two-dimensional NumPy or device array
    dtype: np.dtype | None  # None for a Python number, which takes the type of the coordinates


class Shapes:
    """Shapes of one kind. Kernels get them as a table with the columns of all parts, stored by column."""

    kind: str
    parts: list[Part]

    def __len__(self) -> int:
        return self.parts[0].values.shape[0]

    @property
    def dimensions(self) -> int:
        return self.parts[0].values.shape[1]

    @property
    def on_device(self) -> bool:
        return any(not isinstance(part.values, np.ndarray) for part in self.parts)

    @property
    def dtype(self) -> np.dtype:
        single = all(part.dtype is None or part.dtype.str[1:] == "f4" for part in self.parts)
        return np.dtype(np.float32 if single else np.float64)

    def table(self, dtype: np.dtype) -> np.ndarray:
        """The checked table, on the host."""
        arrays = [on_host(part.values) for part in self.parts]
        largest = LARGEST[dtype.name]
        for part, values in zip(self.parts, arrays, strict=True):
            _refuse(part, values, ~np.isfinite(values), "is not finite")
            too_large = np.abs(values, dtype=np.float64) > largest
            _refuse(part, values, too_large, f"is beyond {largest:g}, the limit for {dtype}")
        if self.kind == "spheres":
            _refuse(self.parts[1], arrays[1], arrays[1] < 0, "is negative")
        if self.kind == "boxes":
            _refuse(self.parts[1], arrays[1], arrays[1] < arrays[0], "is below its lower corner")
        columns = [np.broadcast_to(values, (len(self), values.shape[1])).T for values in arrays]
        return np.ascontiguousarray(np.concatenate(columns, dtype=dtype))


class Points(Shapes):
    """Points, as an array of shape (count, dimensions). A bare array stands for these."""

    kind = "points"

    def __init__(self, coordinates: Any, name: str = "points") -> None:
        self.parts = [_coordinates(name, coordinates)]


class Boxes(Shapes):
    """Closed boxes along the axes, by their lowest and highest corners."""

    kind = "boxes"

    def __init__(self, lower: Any, upper: Any) -> None:
        self.parts = [_coordinates("lower", lower), _coordinates("upper", upper)]
        shapes = [part.values.shape for part in self.parts]
        if shapes[0] != shapes[1]:
            raise ValueError(f"lower has the shape {shapes[0]} and upper {shapes[1]}; they should be equal")


class Spheres(Shapes):
    """Closed balls, with one radius for all or one for each."""

    kind = "spheres"

    def __init__(self, centres: Any, radius: Any) -> None:
        self.parts = [_coordinates("centres", centres)]
        radii = one_or_each("radius", radius, len(self))
        dtype = None if type(radius) in (int, float) else radii.dtype
        self.parts.append(Part("radius", _column(radii), dtype))


@dataclass(frozen=True)
class Intersects:
    """Asks for the items that each shape touches. Bare shapes stand for this."""

    shapes: Any


@dataclass(frozen=True)
class Nearest:
    """Asks for the k items nearest to each point or box, with one k for all or one for each."""

    shapes: Any
    k: Any


def as_shapes(given: Any, name: str) -> Shapes:
    return given if isinstance(given, Shapes) else Points(given, name)


def on_host(values: Any) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values
    return values.copy_to_host() if values.size else np.empty(values.shape, values.dtype)


def one_or_each(name: str, given: Any, count: int) -> Any:
    values = _numbers(name, given)
    if values.shape not in ((), (count,)):
        raise ValueError(f"{name} has the shape {values.shape}; it should be one number, or {count} of them")
    return values if values.ndim else on_host(values)


def _numbers(name: str, given: Any) -> Any:
    if hasattr(given, "__cuda_array_interface__"):
        from driftkernels.gpu import cuda

        values = cuda.as_cuda_array(given)
    else:
        values = np.asarray(given)
    if values.dtype.kind not in "iu" and values.dtype.str[1:] not in ("f4", "f8"):
        raise TypeError(f"{name} has the type {values.dtype}; use float32, float64 or integers")
    return values


def _coordinates(name: str, given: Any) -> Part:
    values = _numbers(name, given)
    if values.ndim != 2 or not 1 <= values.shape[1] <= MOST_DIMENSIONS:
        raise ValueError(
            f"{name} has the shape {values.shape}; it should be (count, dimensions), "
            f"with 1 to {MOST_DIMENSIONS} dimensions"
        )
    return Part(name, values, values.dtype)


def _refuse(part: Part, values: np.ndarray, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        row, column = np.unravel_index(wrong.argmax(), wrong.shape)
        raise ValueError(f"{part.name}, row {row}: {values[row, column]} {problem}")


def _column(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return values.reshape(-1, 1)
    from driftkernels.gpu import cuda

    # A device array's own `reshape` refuses strided arrays.
    view = {"shape": (values.shape[0], 1), "strides": (values.strides[0], values.dtype.itemsize)}
    return cuda.from_cuda_array_interface(values.__cuda_array_interface__ | view, owner=values)
