"""The search suite, and the tuning of search. A time is a whole call's, with its checks and any tree."""

import functools
import importlib.util
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from driftkernels import search, threads, tuning
from driftkernels.backend import Backend
from driftkernels.search import launch
from driftkernels.search.shapes import on_host
from driftlab.benchmarking.harness import Bench
from driftlab.benchmarking.tuner import Trial, Tuner, compile_ahead
from driftlab.study.benchmarks.search import SearchSuite

CHECKED = 32  # queries
MATRIX_ENTRIES = {"cdist": 2**20, "torch": 2**29}  # in one chunk


class Workload(NamedTuple):
    """Each call gives the distances of the nearest, the counts, or the indices within the radius."""

    variant: str
    points: np.ndarray
    queries: np.ndarray
    k: int
    radius: float

    @classmethod
    def of(cls, variant: str, type: str, dimensions: int, k: int, items: int) -> "Workload":
        points, queries = np.random.default_rng(0).random((2, items, dimensions), np.dtype(type))
        unit_ball = math.pi ** (dimensions / 2) / math.gamma(dimensions / 2 + 1)
        return cls(variant, points, queries, min(k, items), (k / items / unit_ball) ** (1 / dimensions))

    def driftlab(self, backend: Backend) -> Callable[[], Any]:
        points, queries = self.points, self.queries
        if backend == "cuda":
            from driftkernels.gpu import cuda

            points, queries = cuda.to_device(points), cuda.to_device(queries)
        return {
            "nearest": lambda: search.nearest(points, queries, self.k, backend=backend).distances,
            "count": lambda: search.count_within(points, queries, self.radius, backend=backend),
            "within": lambda: search.within(points, queries, self.radius, backend=backend).indices,
        }[self.variant]

    def kdtree(self) -> Any:
        tree, workers = KDTree(self.points), threads.count()
        if self.variant == "nearest":
            return tree.query(self.queries, self.k, workers=workers)[0]
        counting = self.variant == "count"
        found = tree.query_ball_point(self.queries, self.radius, workers=workers, return_length=counting)
        return found if counting else np.fromiter(itertools.chain.from_iterable(found), np.int64)

    def cdist(self) -> Any:
        def chunk(rows: slice) -> np.ndarray:
            matrix = cdist(self.queries[rows], self.points)
            if self.variant == "nearest":
                closest = np.argpartition(matrix, self.k - 1, axis=1)[:, : self.k]
                return np.sort(np.take_along_axis(matrix, closest, axis=1))
            inside = matrix <= self.radius
            return inside.sum(axis=1) if self.variant == "count" else inside.nonzero()[1]

        return np.concatenate(threads.each(chunk, self._chunks("cdist")))

    def torch(self) -> Callable[[], Any]:
        import torch

        points, queries = (torch.as_tensor(array, device="cuda") for array in (self.points, self.queries))

        def chunk(rows: slice) -> Any:
            matrix = torch.cdist(queries[rows], points)
            if self.variant == "nearest":
                return matrix.topk(self.k, largest=False).values
            inside = matrix <= self.radius
            return inside.sum(dim=1) if self.variant == "count" else inside.nonzero()[:, 1]

        def call() -> Any:
            found = torch.cat([chunk(rows) for rows in self._chunks("torch")])
            torch.cuda.synchronize()
            return found

        return call

    def _chunks(self, rival: str) -> list[slice]:
        step = max(1, MATRIX_ENTRIES[rival] // len(self.points))
        return [slice(first, first + step) for first in range(0, len(self.queries), step)]

    def check(self, result: Any, slack: float = 1e-6) -> bool:
        """Whether the first queries' answers are right, if distances may be off by `slack`."""
        result, matrix = on_host(result), cdist(self.queries[:CHECKED], self.points)
        if self.variant == "nearest":
            expected = np.sort(np.partition(matrix, self.k - 1)[:, : self.k]).ravel()
            return np.allclose(result.ravel()[: expected.size], expected, rtol=0, atol=slack)
        surely, maybe = matrix <= self.radius - slack, matrix <= self.radius + slack
        if self.variant == "count":
            return bool(
                ((surely.sum(axis=1) <= result[:CHECKED]) & (result[:CHECKED] <= maybe.sum(axis=1))).all()
            )
        listed = set(result[: maybe.sum()].tolist())
        return set(surely.nonzero()[1].tolist()) <= listed and bool(
            maybe.any(axis=0)[result[: surely.sum()]].all()
        )


def run(bench: Bench, settings: SearchSuite) -> None:
    cpu_sizes = settings.sizes if settings.cpu_sizes is None else settings.cpu_sizes
    cases = itertools.product(
        settings.variants,
        settings.types,
        settings.dimensions,
        settings.k,
        sorted({*settings.sizes, *cpu_sizes}),
    )
    for variant, *values in dict.fromkeys(cases):
        case: dict[str, Any] = dict(zip(("type", "dimensions", "k", "items"), values, strict=True))
        workload, items = Workload.of(variant, **case), case["items"]
        time = functools.partial(bench.time, variant, case, processed=items**2, unit="pairs", clock="wall")
        on_gpu = items in settings.sizes and bench.backend == "cuda"
        if on_gpu:
            time(workload.driftlab("cuda"), workload.check, backend="cuda")
        if items in cpu_sizes:
            time(workload.driftlab("cpu"), workload.check, backend="cpu")
        if items in cpu_sizes and "cdist" in settings.rivals:
            time(workload.cdist, workload.check, backend="cpu", implementation="cdist")
        if "kdtree" in settings.rivals:
            time(workload.kdtree, workload.check, backend="cpu", implementation="kdtree")
        if items in settings.sizes and "torch" in settings.rivals:
            if obstacle := bench.no_gpu or _torch_obstacle():
                bench.not_run(variant, case, obstacle, backend="cuda", implementation="torch")
            else:
                # It expands the square into a matrix product, which loses half the digits of short distances.
                slack = 8 * math.sqrt(np.finfo(case["type"]).eps)
                check = functools.partial(_check_tensor, workload, slack)
                time(workload.torch(), check, backend="cuda", implementation="torch")


def _check_tensor(workload: Workload, slack: float, result: Any) -> bool:
    return workload.check(result.cpu().numpy(), slack)


def _torch_obstacle() -> str | None:
    if not importlib.util.find_spec("torch"):
        return "PyTorch is not installed"
    return None if importlib.import_module("torch").cuda.is_available() else "this PyTorch has no CUDA"


def tune(tuner: Tuner, settings: SearchSuite) -> None:
    if tuner.backend != "cuda":
        return
    kernels = list(dict.fromkeys(itertools.product(settings.variants, settings.types, settings.dimensions)))
    compile_ahead(_launch_once, list(itertools.product(kernels, launch.CANDIDATES)))
    for kernel in kernels:
        workloads = (Workload.of(*kernel, k, settings.tuning_size) for k in dict.fromkeys(settings.k))
        trials = (Trial(f"k={each.k}", each.driftlab("cuda"), each.check) for each in workloads)
        tuner.tune(launch.key(*kernel), launch.CANDIDATES, trials, clock="wall")


def _launch_once(task: tuple[tuple[str, str, int], tuning.Settings]) -> None:
    with tuning.trying("search", task[1]):
        Workload.of(*task[0], k=8, items=64).driftlab("cuda")()
