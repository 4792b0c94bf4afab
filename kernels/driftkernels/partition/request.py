"""A caller's arguments, checked."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from driftkernels.backend import Backend, resolve
from driftkernels.partition.predicates import Predicate

LARGEST_ITEM = 512  # bytes; the smallest CUDA tile has to fit in shared memory


@dataclass
class Scratch:
    """Working memory that grows as needed. It serves one call at a time."""

    bins: Any = None
    tiles: Any = None


class Request(NamedTuple):
    values: Any
    flags: Any  # None if there are predicates
    predicates: tuple[Predicate, ...]
    outs: list[Any] | None
    one_array: bool
    backend: Backend

    @property
    def bins(self) -> int:
        return 3 if len(self.predicates) == 2 else 2

    @property
    def key(self) -> str:
        """What tuned settings are stored under."""
        form = "partition" if self.one_array else "two_way"
        selector = "predicate" if self.predicates else "flags"
        return key("three_way" if self.bins == 3 else f"{form}_{selector}", self.values.dtype.itemsize)

    def lengths(self, counts: list[int]) -> list[int]:
        """How many items each output gets. It is an error if a given one is too short for that."""
        lengths = [len(self.values)] if self.one_array else counts
        for at, (out, length) in enumerate(zip(self.outs or (), lengths, strict=False)):
            if out is not None and len(out) < length:
                name = "out" if self.one_array else f"out[{at}]"
                raise ValueError(f"{name} has room for {len(out)} items, but needs room for {length}")
        return lengths


def key(variant: str, item_size: int) -> str:
    return f"{variant}/{item_size}"


def on_host(array: Any) -> bool:
    return isinstance(array, np.ndarray)


def address(array: Any) -> int:
    return array.ctypes.data if on_host(array) else array.device_ctypes_pointer.value or 0


def checked(values: Any, selectors: list[Any], outs: Any, backend: str, one_array: bool = False) -> Request:
    values = _input("values", values)
    if values.dtype.hasobject or not 0 < values.dtype.itemsize <= LARGEST_ITEM:
        raise TypeError(f"values has type {values.dtype}; items are plain data of 1 to {LARGEST_ITEM} bytes")
    flags = None
    predicates: tuple[Predicate, ...] = ()
    if all(map(callable, selectors)):
        predicates = tuple(map(Predicate, selectors))
    elif len(selectors) == 2:
        kinds = " and ".join(type(selector).__name__ for selector in selectors)
        raise TypeError(f"three_way takes two functions as predicates, not {kinds}")
    else:
        flags = _flags(selectors[0], values)
    if outs is not None:
        outs = _outputs(outs, 1 if one_array else len(selectors) + 1, values, flags)
    if on_host(values) and (flags is None or on_host(flags)):
        chosen = resolve(backend)
    elif backend in ("auto", "cuda"):
        chosen = "cuda"
    else:
        raise ValueError(f"backend is {backend!r}, but the input is on the device; use 'cuda' or 'auto'")
    request = Request(_dense(values), _dense(flags), predicates, outs, one_array, chosen)
    if one_array:
        request.lengths([])
    return request


def _input(name: str, array: Any) -> Any:
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be lost; fill or compress it first")
    if not hasattr(array, "__cuda_ndarray__"):
        array = _adopted(array) if hasattr(array, "__cuda_array_interface__") else np.asarray(array)
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}; it should have one dimension")
    if not on_host(array):
        _require_contiguous(name, array)
    return array


def _adopted(array: Any) -> Any:
    from driftkernels.gpu import cuda

    adopted = cuda.as_cuda_array(array)
    if isinstance(getattr(array, "dtype", None), np.dtype):
        adopted.dtype = array.dtype  # numba drops a record's fields
    return adopted


def _flags(flags: Any, values: Any) -> Any:
    flags = _input("flags", flags)
    if flags.dtype.kind not in "biuf" or flags.dtype.itemsize > 8:
        raise TypeError(f"flags has type {flags.dtype}; use booleans, integers or floats of up to 64 bits")
    if len(flags) != len(values):
        raise ValueError(f"flags has shape {flags.shape}, but values has shape {values.shape}")
    return flags


def _outputs(outs: Any, wanted: int, values: Any, flags: Any) -> list[Any]:
    if not isinstance(outs, Sequence) or len(outs) != wanted:
        raise ValueError(f"out should be a tuple of {wanted} arrays, with None for a bin to discard")
    names = ["out"] if wanted == 1 else [f"out[{at}]" for at in range(wanted)]
    outs = [
        None if out is None else _output(name, out, values) for name, out in zip(names, outs, strict=True)
    ]
    written = [(name, out) for name, out in zip(names, outs, strict=True) if out is not None]
    read = [(name, array) for name, array in (("values", values), ("flags", flags)) if array is not None]
    extents = [(name, *_extent(array)) for name, array in written + read]
    for (name, start, stop), (other, begin, end) in itertools.combinations(extents, 2):
        if name in names and max(start, begin) < min(stop, end):
            raise ValueError(f"{name} overlaps {other}; partition cannot work in place")
    return outs


def _output(name: str, given: Any, values: Any) -> Any:
    out = _input(name, given)
    if on_host(out) != on_host(values) or (on_host(out) and not on_host(given)):
        raise TypeError(f"{name} should be a {'NumPy' if on_host(values) else 'device'} array, like values")
    if out.dtype != values.dtype:
        raise TypeError(f"{name} has type {out.dtype}, but values has type {values.dtype}")
    if on_host(out):
        _require_contiguous(name, out)
        if not out.flags.writeable:
            raise ValueError(f"{name} is read-only")
    return out


def _is_contiguous(array: Any) -> bool:
    return len(array) < 2 or array.strides[0] == array.dtype.itemsize


def _require_contiguous(name: str, array: Any) -> None:
    if not _is_contiguous(array):
        raise ValueError(f"{name} has a stride of {array.strides[0]} bytes; it should be contiguous")


def _extent(array: Any) -> tuple[int, int]:
    start = address(array)
    reach = (len(array) - 1) * array.strides[0]
    return (start + min(reach, 0), start + max(reach, 0) + array.dtype.itemsize) if len(array) else (0, 0)


def _dense(array: Any) -> Any:
    if array is None or _is_contiguous(array):
        return array
    # As raw bytes, since NumPy would not copy the padding in a record.
    return array.view(f"V{array.dtype.itemsize}").copy().view(array.dtype)
