"""Edge cases by bit pattern: classes of values, subnormals, min and max, contraction, and a stress kernel.

Expected results are worked out in integers, since the host's own arithmetic is on trial too.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numba import uint64

from driftkernels.backend import Backend
from driftkernels.mathfn.device import Device
from driftkernels.mathfn.formats import FORMATS, as_hex
from driftkernels.mathfn.native import library
from driftkernels.mathfn.row import Row, all_or_nothing
from driftkernels.mathfn.table import symbol
from driftkernels.portable import product
from driftkernels.random import hashed, unit

ISNAN, ISINF, ISFINITE, SIGNBIT, MIN, MAX, FMIN, FMAX, TIMES, TIMES_PLUS, FUSED, UNFUSED, STRESS = range(13)
ORDINARY_VECTORS = 2000


@dataclass(frozen=True)
class Case:
    name: str
    probe: int
    inputs: np.ndarray  # bit patterns, with a row for each argument
    expected: np.ndarray  # bit patterns; any NaN matches a NaN
    allowed: tuple[np.ndarray, ...] = ()  # other results that are documented, and so only reported
    why_allowed: str = ""


class Patterns:
    """The bit patterns of one format."""

    def __init__(self, dtype: str) -> None:
        width, precision, _, emax = FORMATS[dtype]
        self.dtype, self.unsigned = dtype, np.dtype(f"uint{width}")
        self.sign, self.least_normal = 1 << width - 1, 1 << precision - 1
        self.one, self.infinity = emax * self.least_normal, (2 * emax + 1) * self.least_normal
        self.quiet = self.infinity + self.least_normal // 2

    def rows(self, *columns: tuple[int, ...]) -> np.ndarray:
        return np.array(columns, self.unsigned).T

    def power_of_two(self, exponent: int) -> int:
        return self.one + exponent * self.least_normal

    def magnitude(self, patterns: np.ndarray) -> np.ndarray:
        return patterns & self.sign - 1

    def is_nan(self, patterns: np.ndarray) -> np.ndarray:
        return self.magnitude(patterns) > self.infinity

    def edges(self) -> np.ndarray:
        finite = [0, 1, self.least_normal - 1, self.least_normal, self.one, self.infinity - 1]
        nans = [self.infinity + 1, self.quiet - 1, self.quiet, self.quiet + 0x1234, self.sign - 1]
        positive = np.array([*finite, self.infinity, *nans], self.unsigned)
        return np.concatenate([positive, positive | self.sign])


def unchecked(dtype: str, backend: Backend, fastmath: bool) -> list[Row]:
    return [
        Row("edge case", case.name + "_fastmath" * fastmath, dtype, backend, bound_source="IEEE 754")
        for case in cases(dtype, backend, fastmath)
    ]


def check(dtype: str, backend: Backend, fastmath: bool, device: Device) -> list[Row]:
    found = []
    for case, row in zip(cases(dtype, backend, fastmath), unchecked(dtype, backend, fastmath), strict=True):
        count = case.inputs.shape[1]
        batch = np.resize(case.inputs, (3, count)).view(dtype)
        out = device.empty((count,), dtype)
        body = _stress(dtype) if case.probe == STRESS else _probes(dtype, backend)
        device.loop(body, fastmath)(count, case.probe, device.put(batch), out)
        results = device.get(out)
        if case.probe == STRESS:
            results[np.abs(results) < 2] = 1  # any value within tan(1) of 0 will do
        found.append(judged(row, case, results, fastmath))
    return found


def judged(row: Row, case: Case, results: np.ndarray, fastmath: bool) -> Row:
    bits = Patterns(row.dtype)
    got = results.view(bits.unsigned)

    def equals(other: np.ndarray) -> np.ndarray:
        return (got == other) | (bits.is_nan(got) & bits.is_nan(other))

    differs = ~equals(case.expected)
    excuses = {case.why_allowed: np.any([equals(other) for other in case.allowed], axis=0)}
    if fastmath:
        sizes = bits.magnitude(np.vstack([case.inputs, case.expected]))
        if (row.backend, row.dtype) == ("cuda", "float32"):
            excuses["fastmath flushes subnormals"] = ((sizes > 0) & (sizes < bits.least_normal)).any(axis=0)
        excuses["fastmath assumes finite values"] = (sizes >= bits.infinity).any(axis=0)
        zeros = (sizes[:-1] == 0).any(axis=0) & (case.probe == SIGNBIT)
        excuses["fastmath ignores the sign of zero"] = zeros | (bits.magnitude(got | case.expected) == 0)

    wrong, notes = differs.copy(), []
    for why, excused in excuses.items():
        if count := np.count_nonzero(wrong & excused):
            notes.append(f"{count} differ, as {why}")
        wrong &= ~excused
    row = replace(
        row, inputs=len(got), excused=int(np.count_nonzero(differs & ~wrong)), note="; ".join(notes)
    )
    if differs.any():
        first = np.argmax(wrong if wrong.any() else differs)
        inputs = case.inputs[:, first].copy().view(row.dtype)
        row = replace(row, worst_input=as_hex(inputs), worst_result=as_hex(results[first]))
    return replace(row, **all_or_nothing(int(np.count_nonzero(wrong))))


def cases(dtype: str, backend: Backend, fastmath: bool) -> Iterator[Case]:
    bits = Patterns(dtype)
    yield from _classes(bits)
    yield from _extremes(bits, backend)
    yield _subnormals(bits)
    yield from _contraction(bits, backend, fastmath)
    yield _stress_case(bits)


def _classes(bits: Patterns) -> Iterator[Case]:
    values = bits.edges()
    for name, probe, true in [
        ("isnan", ISNAN, bits.is_nan(values)),
        ("isinf", ISINF, bits.magnitude(values) == bits.infinity),
        ("isfinite", ISFINITE, bits.magnitude(values) < bits.infinity),
        ("signbit", SIGNBIT, values >= bits.sign),
    ]:
        yield Case(name, probe, values[None], true.astype(bits.unsigned) * bits.one)


def _extremes(bits: Patterns, backend: Backend) -> Iterator[Case]:
    """As IEEE 754's minimumNumber and maximumNumber: a NaN loses, and -0 is less than +0."""
    pairs = np.array(np.meshgrid(bits.edges(), bits.edges())).reshape(2, -1)
    a, b, nan = pairs[0], pairs[1], bits.is_nan(pairs)
    rank = np.where(pairs >= bits.sign, ~pairs, pairs | bits.sign)
    signalling = (nan & (bits.magnitude(pairs) < bits.quiet)).any(axis=0)
    zeros = bits.magnitude(a | b) == 0
    for name, probe in {"min": MIN, "max": MAX, "fmin": FMIN, "fmax": FMAX}.items():
        first_wins = (rank[0] < rank[1]) == (probe in (MIN, FMIN))
        expected = np.where(nan[1] | (first_wins & ~nan[0]), a, b)
        if backend == "cuda":
            open_to_either, why = signalling, "a signalling NaN may win"
        elif probe in (FMIN, FMAX):
            open_to_either, why = signalling | zeros, "C lets a signalling NaN or either zero win"
        else:
            open_to_either, why = nan.any(axis=0) | zeros, "Python lets a NaN or either zero win"
        allowed = np.where(open_to_either, a, expected), np.where(open_to_either, b, expected)
        yield Case(name, probe, pairs, expected, allowed, why)


def _subnormals(bits: Patterns) -> Case:
    half, two, normal = bits.power_of_two(-1), bits.power_of_two(1), bits.least_normal
    products = [
        (normal, half, normal // 2),
        (normal // 2, two, normal),
        (1, bits.one, 1),
        (3, half, 2),
        (1, two, 2),
    ]
    table = bits.rows(*products, *[(a | bits.sign, b, c | bits.sign) for a, b, c in products])
    return Case("subnormals", TIMES, table[:2], table[2])


def _contraction(bits: Patterns, backend: Backend, fastmath: bool) -> Iterator[Case]:
    """With a = 1 + e and c = -(1 + 2e), a * a + c is 0 unfused and e * e fused."""
    inputs = bits.rows((bits.one + 1, bits.one + 1, bits.one + 2 | bits.sign))
    unfused, fused = bits.rows((0, bits.power_of_two(2 - 2 * FORMATS[bits.dtype].precision)))
    may_fuse = (fused,) if fastmath or backend == "cuda" else ()
    yield Case("contraction", TIMES_PLUS, inputs, unfused, may_fuse, "the compiler may fuse a * b + c")
    yield Case("fused_product", FUSED, inputs, fused)
    if bits.dtype == "float64":  # the engine's way to keep CUDA from fusing
        may_fuse = (fused,) if fastmath and backend == "cpu" else ()
        yield Case("unfused_product", UNFUSED, inputs, unfused, may_fuse, "fastmath may fuse a * b + c")


def _stress_case(bits: Patterns) -> Case:
    edges = bits.edges()
    ordinary = np.random.default_rng(0).normal(0, 100, (3, ORDINARY_VECTORS)).astype(bits.dtype)
    vectors = [ordinary.view(bits.unsigned), np.tile(edges, (3, 1))]
    vectors += [np.where(np.arange(3)[:, None] == axis, edges, bits.one) for axis in range(3)]
    inputs = np.hstack(vectors)
    finite = (bits.magnitude(inputs) < bits.infinity).all(axis=0)
    return Case(
        "compiler_stress", STRESS, inputs, np.where(finite, bits.one, bits.quiet).astype(bits.unsigned)
    )


@functools.cache
def _probes(dtype: str, backend: Backend) -> Callable[..., None]:
    fmin, fmax = (library(symbol(name, dtype, backend), "f:ff", dtype) for name in ("fmin", "fmax"))
    fma = library(symbol("fma", dtype, backend), "f:fff", dtype)

    def probes(item: int, probe: int, batch: np.ndarray, out: np.ndarray) -> None:
        a, b, c = batch[0, item], batch[1, item], batch[2, item]
        if probe == ISNAN:
            out[item] = math.isnan(a)
        elif probe == ISINF:
            out[item] = math.isinf(a)
        elif probe == ISFINITE:
            out[item] = math.isfinite(a)
        elif probe == SIGNBIT:
            out[item] = math.copysign(type(a)(1), a) < 0
        elif probe == MIN:
            out[item] = min(a, b)
        elif probe == MAX:
            out[item] = max(a, b)
        elif probe == FMIN:
            out[item] = fmin(a, b)
        elif probe == FMAX:
            out[item] = fmax(a, b)
        elif probe == TIMES:
            out[item] = a * b
        elif probe == TIMES_PLUS:
            out[item] = a * b + c
        elif probe == FUSED:
            out[item] = fma(a, b, c)
        else:
            out[item] = product(a, b) + c

    return probes


@functools.cache
def _stress(dtype: str) -> Callable[..., None]:
    """Branches on odd values inside a loop, amid heavy functions: a mix that has broken GPU compilers."""
    number: Any = np.dtype(dtype).type

    def stress(item: int, stream: int, batch: np.ndarray, out: np.ndarray) -> None:
        dot = number(0)
        for axis in range(3):
            x = batch[axis, item]
            if math.isnan(x):
                bent = x
            elif math.isinf(x):
                bent = math.tan(x)
            elif math.copysign(number(1), x) < 0:
                bent = -math.sqrt(-x)
            else:
                bent = math.sqrt(x)
            first, second = hashed(uint64(item), uint64(axis), uint64(stream))
            radius = math.sqrt(abs(number(2) * math.log(number(unit(first)))))
            dot += bent * radius * math.cos(number(math.tau * unit(second)))
        out[item] = math.tan(math.cos(dot))

    return stress
