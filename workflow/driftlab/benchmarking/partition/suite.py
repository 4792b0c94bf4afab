"""The partition suite, and the tuning of partition."""

import itertools
from collections.abc import Iterator
from typing import Any

from driftkernels import threads, tuning
from driftkernels.backend import Backend, device_name
from driftkernels.partition import cpu, layout, request
from driftkernels.tuning import Settings
from driftlab.benchmarking.harness import Bench, NotRun, memory
from driftlab.benchmarking.partition.cases import Workload, bytes_needed, dtype_of
from driftlab.benchmarking.partition.rivals import RIVALS, cub_library
from driftlab.benchmarking.tuner import BRIEF, Trial, Tuner, compile_ahead
from driftlab.runtime.errors import InputError
from driftlab.study.benchmarks.base import Limits
from driftlab.study.benchmarks.partition import PartitionSuite, items_in

ROUNDS = {"cuda": 1, "cpu": 5}  # a CPU is shared, and its speed wanders
TUNING_BYTES = {"cuda": 256 << 20, "cpu": 32 << 20}
TUNING_LIMITS = {"cuda": BRIEF, "cpu": Limits(seconds=0.05)}
TWO_WAY_TRIALS = [(0.0,), (0.5,), (1.0,)]
# The seven ways to fill one, two or three bins.
THREE_WAY_TRIALS = [(1.0, 1.0), (0.0, 1.0), (0.0, 0.0), (0.5, 1.0), (0.5, 0.5), (0.0, 0.5), (1 / 3, 2 / 3)]


def run(bench: Bench, settings: PartitionSuite) -> None:
    cases = {backend: list(_cases(settings, backend)) for backend in ("cuda", "cpu")}
    for backend in bench.backends:
        for _, case, flag_type, _ in cases[backend]:
            _require_room(case["type"], flag_type, case["items"], backend)
    if bench.backend == "cuda":
        if "cub" in settings.rivals:
            builds = set(itertools.product(settings.types, settings.flag_types))
            threads.each(lambda types: cub_library(*types), builds)
    else:
        for (variant, case, _, _), rival in itertools.product(cases["cuda"], _rivals(settings, "cuda")):
            bench.not_run(variant, case, bench.no_gpu, implementation=rival, backend="cuda")
    for backend in bench.backends:
        for _ in bench.rounds(ROUNDS[backend]):
            for variant, case, flag_type, thresholds in cases[backend]:
                workload = Workload(variant, case["type"], flag_type, case["items"], thresholds, backend)
                _time(bench, case, workload, _rivals(settings, backend))
                del workload


def _time(bench: Bench, case: dict[str, Any], workload: Workload, rivals: list[str]) -> None:
    variant, backend, moved = workload.variant, workload.backend, workload.bytes_moved
    bench.time(variant, case, workload.call, workload.check, backend=backend, bytes_moved=moved)
    for rival in rivals:
        try:
            call, check = RIVALS[rival][1](workload)
            bench.time(variant, case, call, check, implementation=rival, backend=backend, bytes_moved=moved)
        except (NotRun, MemoryError) as reason:
            bench.not_run(variant, case, str(reason), implementation=rival, backend=backend)


def _rivals(settings: PartitionSuite, backend: str) -> list[str]:
    return [name for name, (home, _) in RIVALS.items() if name in settings.rivals and home == backend]


def _cases(
    settings: PartitionSuite, backend: str
) -> Iterator[tuple[str, dict[str, Any], str, tuple[float, ...]]]:
    """Each variant, case, flag type and thresholds, once, however often the study lists them."""
    sizes = settings.cpu_sizes if backend == "cpu" and settings.cpu_sizes is not None else settings.sizes
    for item_type, variant in dict.fromkeys(itertools.product(settings.types, settings.variants)):
        lengths = [items_in(size, dtype_of(item_type).itemsize) for size in sizes]
        flag_types = settings.flag_types if variant.endswith("flags") else settings.flag_types[:1]
        shares = settings.thresholds if variant == "three_way" else [[share] for share in settings.shares]
        for items, flag_type, thresholds in dict.fromkeys(
            itertools.product(lengths, flag_types, map(tuple, shares))
        ):
            case: dict[str, Any] = {"type": item_type, "items": items}
            case |= dict(zip(["share", "second_share"], thresholds, strict=False))
            if variant.endswith("flags"):
                case["flag_type"] = flag_type
            yield variant, case, flag_type, thresholds


def _require_room(item_type: str, flag_type: str, items: int, backend: Backend) -> None:
    needed, free = bytes_needed(item_type, flag_type, items), memory(backend).free_bytes()
    if needed > free:
        raise InputError(
            f"benchmarks.partition: {items} items of {item_type} need about {needed / 1e9:.3g} GB, and "
            f"{device_name(backend)} has {free / 1e9:.3g} GB to use; choose a smaller size"
        )


def tune(tuner: Tuner, settings: PartitionSuite) -> None:
    backend, flag_type = tuner.backend, settings.flag_types[0]
    by_size = {dtype_of(item_type).itemsize: item_type for item_type in reversed(settings.types)}
    lengths = {size: items_in(settings.tuning_size or f"{TUNING_BYTES[backend]} B", size) for size in by_size}
    for size, item_type in by_size.items():
        _require_room(item_type, flag_type, lengths[size], backend)
    if backend == "cuda":
        # One compiled kernel serves every block size, and both the one-array and the two-way form.
        kernels = {variant.rpartition("_")[2]: variant for variant in settings.variants}.values()
        shapes = {
            (size, shape["items_per_thread"]): shape for size in by_size for shape in layout.candidates(size)
        }
        tasks = [
            (variant, by_size[size], flag_type, shape)
            for (size, _), shape in shapes.items()
            for variant in kernels
        ]
        compile_ahead(_launch_once, tasks)
    for (size, item_type), variant in itertools.product(
        sorted(by_size.items()), dict.fromkeys(settings.variants)
    ):
        candidates = layout.candidates(size) if backend == "cuda" else cpu.CANDIDATES
        trials = _trials(variant, item_type, flag_type, lengths[size], backend)
        tuner.tune(request.key(variant, size), candidates, trials, limits=TUNING_LIMITS[backend])


def _trials(variant: str, item_type: str, flag_type: str, items: int, backend: Backend) -> Iterator[Trial]:
    for thresholds in THREE_WAY_TRIALS if variant == "three_way" else TWO_WAY_TRIALS:
        workload = Workload(variant, item_type, flag_type, items, thresholds, backend)
        yield Trial("/".join(f"{share:.2g}" for share in thresholds), workload.call, workload.check)


def _launch_once(task: tuple[str, str, str, Settings]) -> None:
    variant, item_type, flag_type, shape = task
    with tuning.trying("partition", shape):
        next(_trials(variant, item_type, flag_type, 1, "cuda")).call()
