"""The harness: `Bench` times calls, checks their results and keeps a row for each."""

import contextlib
import datetime
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from driftkernels import threads
from driftkernels.backend import Backend, cuda_obstacle, device_name, driver_version, resolve
from driftlab.benchmarking import on_host, results
from driftlab.benchmarking.timing import Clock, Timing, measure
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import PathLike
from driftlab.study.benchmarks.base import Limits

Case = Mapping[str, str | int | float]
CLOCKS: dict[Backend, Clock] = {"cuda": "events", "cpu": "wall"}
LARGEST_COPY = 1 << 30  # bytes; longer copies run at the same rate


class WrongResult(InputError):
    """A timed call failed its check. The time of a wrong result is not kept."""


class NotRun(Exception):
    """Why a case, or a rival, cannot be timed here."""


def memory(backend: Backend) -> ModuleType:
    """`on_host` or `on_device`."""
    if backend == "cpu":
        return on_host
    from driftlab.benchmarking import on_device

    return on_device


class Bench:
    """The rows of one suite on this machine. Rows with the same kernel and case are rivals."""

    def __init__(self, suite: str, backend: str = "auto", limits: Limits | None = None) -> None:
        self.suite = suite
        self.backend = resolve(backend)
        self.backends: list[Backend] = ["cuda", "cpu"] if self.backend == "cuda" else ["cpu"]
        self.no_gpu = "" if self.backend == "cuda" else cuda_obstacle() or "the study's backend is cpu"
        self.limits = limits or Limits()
        self.rows: dict[tuple[str, ...], dict[str, Any]] = {}
        self._copy_rates: dict[tuple[Backend, int], float] = {}
        self._rounds = 1
        self._in_this_round: set[tuple[str, ...]] = set()

    def rounds(self, count: int) -> Iterator[None]:
        """Time the same cases several times, each for a part of the limits.

        A case's samples are pooled, so that its spread shows how the machine's speed wanders over the run.

        Args:
            count: The number of rounds.

        Returns:
            An iterator to loop over.

        Example:
            >>> for _ in bench.rounds(3):
            ...     timing = bench.time("max", {"items": 9}, lambda: max(range(9)), lambda most: most == 8)
        """
        self._rounds = count
        for _ in range(count):
            self._in_this_round.clear()
            self._copy_rates.clear()
            yield
        self._rounds = 1

    def time(
        self,
        kernel: str,
        case: Case,
        call: Callable[[], Any],
        check: Callable[[Any], Any],
        *,
        implementation: str = results.OURS,
        backend: Backend | None = None,
        processed: float | None = None,
        unit: str = "items",
        bytes_moved: int | None = None,
        ceiling: float | None = None,
        clock: Clock | None = None,
        limits: Limits | None = None,
        warm_up: bool = True,
        note: str = "",
    ) -> Timing:
        """Time a call, and keep its row if its result is right.

        Args:
            kernel: The name of what is timed.
            case: Its parameters, such as `items`. Rows with the same kernel and case are rivals.
            call: A function of no arguments.
            check: It gets what `call` last returned, and must return true.
            implementation: Whose code it is.
            backend: Where it runs, if not on the bench's back end.
            processed: How much one call handles; by default the case's `items`.
            unit: Of `processed`.
            bytes_moved: What one call reads plus writes.
            ceiling: The most units a second that this device could handle, as measured in this run. Without
                it, a copy of `bytes_moved` sets the ceiling.
            clock: By default 'events' on CUDA, and else 'wall'.
            limits: In place of the bench's.
            warm_up: Whether to call once before timing.
            note: Free text for the row.

        Returns:
            The `samples`, their median `seconds`, and the last `result`.

        Example:
            >>> bench.time("sum", {"items": 100}, lambda: sum(range(100)), lambda total: total == 4950).result
            4950
        """
        backend = backend or self.backend
        clock = clock or CLOCKS[backend]
        identity = self._identity(kernel, case, implementation, backend)
        timing = self._measure(identity, call, clock, limits or self.limits, warm_up)
        if not check(timing.result):
            raise WrongResult(f"{implementation} gave a wrong result for {kernel} ({describe(case)})")
        processed = float(case.get("items", np.nan)) if processed is None else processed
        share = np.nan
        if ceiling:
            share = processed / timing.seconds / ceiling
        elif bytes_moved:
            share = bytes_moved / timing.seconds / self.copy_rate(bytes_moved, backend)
        self.add(
            kernel,
            case,
            timing.samples,
            implementation=implementation,
            backend=backend,
            processed=processed,
            unit=unit,
            bytes_moved=bytes_moved,
            ceiling_share=share,
            clock=clock,
            stopped=timing.stopped,
            note=note,
        )
        return timing

    def add(
        self,
        kernel: str,
        case: Case,
        samples: list[float],
        *,
        implementation: str = results.OURS,
        backend: Backend | None = None,
        **columns: Any,
    ) -> None:
        """Keep times that were taken another way.

        Args:
            kernel: The name of what is timed.
            case: Its parameters.
            samples: In seconds.
            implementation: Whose code it is.
            backend: Where it runs, if not on the bench's back end.
            columns: Others of `results.COLUMNS`.

        Example:
            >>> bench.add("sum", {"items": 100}, [2.1e-6, 2.0e-6], implementation="R")
        """
        backend = backend or self.backend
        for name in case:
            if name in results.COLUMNS or name in results.RESERVED or not re.fullmatch(r"[A-Za-z]\w*", name):
                raise InputError(f"a case of {kernel} cannot have a key named {name!r}; use another word")
        identity = self._identity(kernel, case, implementation, backend)
        if identity in self._in_this_round:
            raise InputError(f"{kernel} ({describe(case)}) was timed twice; add what differs to its case")
        if columns.setdefault("status", "timed") == "timed":
            here = {"device": device_name(backend), "driver": driver_version(backend)}
            now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
            columns = {**here, "threads": threads.count(), "recorded": now, **columns}
        row = {**dict(zip(results.IDENTITY, identity, strict=True)), **columns, **case, "samples": samples}
        self.rows[identity] = row
        self._in_this_round.add(identity)
        outcome = f"{np.median(samples):.4g} s" if samples else f"not run: {columns.get('note')}"
        log.info("%s: %s", " | ".join(identity[1:]), outcome)

    def not_run(self, kernel: str, case: Case, reason: str, **columns: Any) -> None:
        """Keep a row for something that cannot run here.

        Args:
            kernel: The name of what is timed.
            case: Its parameters.
            reason: Why not.
            columns: As for `add`.

        Example:
            >>> bench.not_run("sum", {"items": 100}, "there is no GPU", implementation="cupy")
        """
        self.add(kernel, case, [], status="not run", note=reason, **columns)

    def published(
        self, kernel: str, case: Case, seconds: float, *, device: str, source: str, **columns: Any
    ) -> None:
        """Keep a time that was published for other hardware.

        Args:
            kernel: The name of what is timed.
            case: Its parameters.
            seconds: The time.
            device: That hardware.
            source: Where it was published.
            columns: As for `add`.

        Example:
            >>> bench.published("sum", {"items": 1000}, 1e-7, device="A100", source="a paper")
        """
        self.add(kernel, case, [seconds], status="published", device=device, note=source, **columns)

    def copy_rate(self, bytes_moved: int, backend: Backend) -> float:
        """Bytes read plus written per second by a plain copy of as much. It gets a row of its own."""
        length = max(1, min(bytes_moved // 2, LARGEST_COPY))
        if (backend, length) not in self._copy_rates:
            tools = memory(backend)
            pattern = np.random.default_rng(0).integers(1, 256, 65_521, np.uint8)
            source, target = tools.repeated(pattern, length), tools.repeated(~pattern, length)
            identity, clock = self._identity("copy", {"bytes": length}, "copy", backend), CLOCKS[backend]
            timing = self._measure(identity, lambda: tools.copy(target, source), clock, self.limits, True)
            if not tools.repeats(target, tools.repeated(pattern, len(pattern))):
                raise WrongResult(f"a copy of {length} bytes on {device_name(backend)} came out changed")
            self._copy_rates[backend, length] = 2 * length / timing.seconds
            self.add(
                "copy",
                {"bytes": length},
                timing.samples,
                implementation="copy",
                backend=backend,
                bytes_moved=2 * length,
                ceiling_share=1.0,
                clock=clock,
                stopped=timing.stopped,
            )
        return self._copy_rates[backend, length]

    def _identity(self, kernel: str, case: Case, implementation: str, backend: str) -> tuple[str, ...]:
        return self.suite, kernel, describe(case), implementation, backend

    def _measure(
        self, identity: tuple[str, ...], call: Callable[[], Any], clock: Clock, limits: Limits, warm_up: bool
    ) -> Timing:
        part = {"seconds": limits.seconds / self._rounds, "repeats": -(-limits.repeats // self._rounds)}
        earlier = self.rows.get(identity, {}).get("samples", ())
        return measure(call, clock, limits.model_copy(update=part), warm_up, earlier)

    def write(self, path: PathLike, settings: Mapping[str, Any] | None = None) -> None:
        settings = {**(settings or {}), "limits": self.limits.model_dump()}
        attributes = artefacts.provenance(results.KIND, settings, backend=self.backend)
        artefacts.write(results.dataset(results.table(self.rows.values())), path, attributes)


@contextlib.contextmanager
def recording(path: PathLike, backend: str = "auto", limits: Limits | None = None) -> Iterator[Bench]:
    """Collect the times of a suite, and store them when the block ends.

    Args:
        path: The file, after which the suite is named. A rule has it from `benchmark_file`.
        backend: 'auto', 'cuda' or 'cpu'.
        limits: How long to time each case, as in a study's `benchmarks.limits`.

    Returns:
        A context manager that gives a `Bench`.

    Example:
        >>> with recording("sums.nc", "cpu") as bench:
        ...     bench.add("sum", {"items": 10}, [1e-6])
    """
    bench = Bench(Path(path).stem, backend, limits)
    yield bench
    bench.write(path)


def describe(case: Case) -> str:
    return " ".join(f"{name}={value}" for name, value in sorted(case.items()))
