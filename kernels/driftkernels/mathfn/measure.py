"""Measuring one function: screen many results on the device, then confirm the worst with MPFR."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from driftkernels.mathfn import inputs, reference, screen
from driftkernels.mathfn.device import Device
from driftkernels.mathfn.formats import FORMATS, as_hex
from driftkernels.mathfn.function import ANY, Function, Interval
from driftkernels.mathfn.reference import Error
from driftkernels.mathfn.row import Row

CONFIRMED = 16  # inputs that MPFR sees, for each of the two measures of error
# MPFR screens the special values where they are few, lest a function and its wider twin share a fault.
MOST_ARGUMENTS_FOR_MPFR = 2
MPFR_BATCH = 1 << 16


@dataclass(frozen=True)
class Effort:
    exhaustive: bool  # try every value, where there is one float32 argument and a wide reference
    samples: int  # random tuples otherwise
    mpfr_samples: int  # the most of them, where MPFR has to screen
    seed: int = 0
    span: Interval = ANY  # narrows every real argument


class Witness(NamedTuple):
    error: Error  # as MPFR found it
    arguments: np.ndarray
    result: np.floating


def unmeasured(function: Function) -> Row:
    identity = function.name, function.dtype, function.backend
    return Row("ulp", *identity, bound=function.bound, bound_source=function.bound_source)


def measure(
    results: Sequence[Function], device: Device, effort: Effort, known: np.ndarray | None = None
) -> Row:
    """A function's row: the worst over its `results`, of which sincos has two. `known` are further inputs."""
    rows = [_measure(function, device, effort, known) for function in results]
    worst = max(rows, key=lambda row: (row.verdict == "fail", row.max_ulp))
    return dataclasses.replace(
        worst,
        max_steps=max(row.max_steps for row in rows),
        beyond_bound=sum(row.beyond_bound for row in rows),
        histogram=np.sum([row.histogram for row in rows], axis=0),
    )


def errors_at(function: Function, device: Device, batch: np.ndarray) -> list[Error]:
    """The confirmed error at each of a few inputs, in the domain or not."""
    count = batch.shape[1]
    results = device.empty((1, count), function.dtype)
    evaluator(device, function.call, function.arity, function.dtype, 1)(count, device.put(batch), results)
    return reference.confirmed_errors(function, batch, device.get(results)[0])


@functools.cache
def evaluator(device: Device, call: Any, arity: int, dtype: str, parts: int) -> Callable[..., None]:
    """A kernel that applies `call` to each tuple of a batch, taken as `dtype`, and does nothing else.

    Results reach the screen through memory, so the compiler cannot fold a function into its reference.
    """
    function = device.compiled(call) if inspect.isfunction(call) else call
    number = np.dtype(dtype).type

    def evaluate(item: int, batch: np.ndarray, out: np.ndarray) -> None:
        a = number(batch[0, item])
        if arity == 1:
            value = function(a)
        elif arity == 2:
            value = function(a, number(batch[1, item]))
        elif arity == 3:
            value = function(a, number(batch[1, item]), number(batch[2, item]))
        else:
            value = function(a, number(batch[1, item]), number(batch[2, item]), number(batch[3, item]))
        if parts == 1:
            out[0, item] = value
        else:
            out[0, item], out[1, item], out[2, item] = value

    return device.loop(evaluate)


def _measure(function: Function, device: Device, effort: Effort, known: np.ndarray | None) -> Row:
    spans = [interval.within(effort.span) for interval in function.domain]
    function = dataclasses.replace(function, domain=tuple(spans))
    trial = _Trial(function, device)
    by_mpfr = function.wide is None
    if not any(batch.size for batch in inputs.special_tuples(spans, function.dtype, 1)):
        return dataclasses.replace(unmeasured(function), note="the range lies outside the function's domain")

    special = 0
    for batch in inputs.special_tuples(spans, function.dtype, MPFR_BATCH if by_mpfr else device.batch):
        special += batch.shape[1]
        trial.add(device.put(batch), batch.shape[1], by_mpfr or function.arity <= MOST_ARGUMENTS_FOR_MPFR)
    listed = 0
    if known is not None and (listed := (known := inputs.inside(spans, known)).shape[1]):
        trial.add(device.put(known), listed, by_mpfr=True)

    exhaustive = effort.exhaustive and not by_mpfr and (function.arity, function.dtype) == (1, "float32")
    if exhaustive:
        first, last = inputs.ordinals(effort.span, function.dtype)
        random, total = 0, last - first + 1
        trial.add_generated(inputs.sweep, first, total)
    else:
        random = min(effort.samples, effort.mpfr_samples) if by_mpfr else effort.samples
        total = special + listed + random
        limits = device.put(np.array([inputs.ordinals(span, function.dtype) for span in spans], np.int64))
        trial.add_generated(
            inputs.draw, 0, random, effort.seed, FORMATS[function.dtype], trial.domain, limits
        )

    return dataclasses.replace(
        trial.row(),
        inputs=total,
        exhaustive=exhaustive,
        special_inputs=special,
        random_inputs=random,
        screen="MPFR" if by_mpfr else "float64" if function.wide_parts == 1 else "double-double",
    )


class _Trial:
    """The histogram and the worst cases of one function so far, which stay on the device."""

    def __init__(self, function: Function, device: Device) -> None:
        self.function, self.device = function, device
        restricted = any(interval != ANY for interval in function.domain)
        form = FORMATS[function.dtype]
        self.rules = screen.Rules.of(
            form, function.rounding, function.signed_zero, function.bound, restricted
        )
        self.domain = device.put(np.array(function.domain, np.float64))
        self.counters = device.put(np.zeros((screen.COUNTER_ROWS, screen.COUNTERS), np.uint64))
        self.scores = device.put(np.full((2, device.lanes), -1.0))
        self.witnesses = device.empty((2, device.lanes, function.arity + 1), function.dtype)
        self.results = device.empty((1, device.batch), function.dtype)
        self.wide = device.empty((function.wide_parts, device.batch), np.float64)

    def add_generated(self, generate: Callable[..., None], first: int, total: int, *arguments: Any) -> None:
        by_mpfr = self.function.wide is None
        size = max(1, min(total, self.device.batch, MPFR_BATCH if by_mpfr else total))
        batch = self.device.empty((self.function.arity, size), self.function.dtype)
        for done in range(0, total, size):
            count = min(size, total - done)
            self.device.loop(generate)(count, batch, first + done, *arguments)
            self.add(batch, count, by_mpfr)

    def add(self, batch: Any, count: int, by_mpfr: bool) -> None:
        function, device = self.function, self.device
        evaluator(device, function.call, function.arity, function.dtype, 1)(count, batch, self.results)
        if by_mpfr:
            wide = device.put(reference.double_doubles(function, device.get(batch)[:, :count]))
        else:
            wide = self.wide
            evaluator(device, function.wide, function.arity, "float64", function.wide_parts)(
                count, batch, wide
            )
        arrays = batch, self.results, wide
        device.screen(count, self.counters, arrays, self.domain, self.rules, self.scores, self.witnesses)

    def row(self) -> Row:
        scores, witnesses = self.device.get(self.scores), self.device.get(self.witnesses)
        by_ulp = list(self._confirmed(scores[screen.BY_ULP], witnesses[screen.BY_ULP]))
        by_steps = list(self._confirmed(scores[screen.BY_STEPS], witnesses[screen.BY_STEPS]))
        found = [witness for _, witness in by_ulp + by_steps]
        worst = max(found, key=lambda witness: witness.error.ulp)
        furthest = max(found, key=lambda witness: (witness.error.steps, witness.error.ulp))

        faults = [self._describe(furthest)] * bool(furthest.error.steps > self.function.bound)
        # False alarms would crowd out real errors, so a faulty screen cannot give a pass.
        faults += [
            f"the screen's reference is faulty: at {as_hex(witness.arguments)} it finds {screened:.4g} ULP "
            f"where MPFR finds {witness.error.ulp:.4g}"
            for screened, witness in by_ulp
            if not np.isclose(min(screened, 1e6), min(witness.error.ulp, 1e6), rtol=0.01, atol=0.01)
        ][:1]
        counters = self.device.get(self.counters).sum(axis=0).astype(np.int64)
        return dataclasses.replace(
            unmeasured(self.function),
            verdict="fail" if faults else "pass",
            max_ulp=worst.error.ulp,
            max_steps=furthest.error.steps,
            worst_input=as_hex(worst.arguments),
            worst_result=as_hex(np.array(worst.result)),
            beyond_bound=int(counters[screen.BEYOND_BOUND]),
            note="; ".join(faults),
            histogram=counters[: screen.BINS],
        )

    def _confirmed(self, scores: np.ndarray, witnesses: np.ndarray) -> Iterator[tuple[float, Witness]]:
        lanes = np.argsort(scores, kind="stable")[::-1][:CONFIRMED]
        lanes = lanes[scores[lanes] >= 0]
        arguments, results = witnesses[lanes, :-1], witnesses[lanes, -1]
        errors = reference.confirmed_errors(self.function, arguments.T, results)
        return zip(scores[lanes], map(Witness, errors, arguments, results), strict=True)

    def _describe(self, witness: Witness) -> str:
        [exact] = reference.exact_values(self.function, witness.arguments[:, None])
        return (
            f"at {as_hex(witness.arguments)} it gives {witness.result} where MPFR gives {exact:.20g}: "
            f"{witness.error.steps:.6g} steps"
        )
