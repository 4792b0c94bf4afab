"""The CUDA kernels' logic with no GPU: their Python runs in greenlets, which take turns at each barrier."""

import functools
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from tests.driftkernels.search import reference

from driftkernels.search import Index, Nearest, Spheres, metric
from driftkernels.search.launch import Launch

pytest.importorskip("numba_cuda")
greenlet = pytest.importorskip("greenlet")

from driftkernels.search import cuda_kernels, cuda_nearest, cuda_screen  # noqa: E402

pytestmark = pytest.mark.extra("cuda")
LAUNCH = Launch(64, 2)


class Block:
    """As much of numba.cuda as the kernels use."""

    def __init__(self):
        self.shared = SimpleNamespace(array=self._shared)
        self.local = SimpleNamespace(array=np.empty)

    def launch(self, kernel, queries, *arguments):
        for block in range(-(-queries // LAUNCH.queries_per_block)):
            first = min(block, 1)  # as if the first block had a launch to itself
            self.blockIdx, self.memory, self.meetings = (
                SimpleNamespace(x=block - first),
                {},
                defaultdict(dict),
            )
            self.turns = defaultdict(int)
            work = functools.partial(kernel.py_func, *arguments, first)
            threads = [greenlet.greenlet(work) for _ in range(LAUNCH.threads)]
            while not all(thread.dead for thread in threads):
                for number, thread in enumerate(threads):
                    self.threadIdx, self.laneid = SimpleNamespace(x=number), number % 32
                    if not thread.dead:
                        thread.switch()

    def _turn(self, kind):
        self.turns[kind, self.threadIdx.x] += 1
        return kind, self.turns[kind, self.threadIdx.x]

    def _shared(self, shape, dtype, alignment=None):
        return self.memory.setdefault(self._turn("shared"), np.full(shape, np.nan, dtype))

    def _meet(self, group, size, value=None):
        values = self.meetings[self._turn(group)]
        values[self.threadIdx.x % size] = value
        while len(values) < size:
            greenlet.getcurrent().parent.switch()
        return values

    def syncthreads(self):
        self._meet("block", LAUNCH.threads)

    def syncwarp(self, mask, value=None):
        return self._meet(self.threadIdx.x // 32, 32, value)

    def ballot_sync(self, mask, vote):
        return sum(int(each) << lane for lane, each in self.syncwarp(mask, vote).items())

    def any_sync(self, mask, vote):
        return any(self.syncwarp(mask, vote).values())

    def shfl_sync(self, mask, value, lane):
        return self.syncwarp(mask, value)[lane]

    def shfl_xor_sync(self, mask, value, bits):
        return self.shfl_sync(mask, value, self.laneid ^ bits)

    def lanemask_lt(self):
        return (1 << self.laneid) - 1

    def popc(self, bits):
        return bits.bit_count()

    def ffs(self, bits):
        return (bits & -bits).bit_length()


@pytest.fixture
def block(monkeypatch):
    block = Block()
    for module in cuda_kernels, cuda_nearest, cuda_screen:
        monkeypatch.setattr(module, "cuda", block)
        for name in {"int32", "uint32", "uint64"} & vars(module).keys():
            cast = type(name, (), {"dtype": np.dtype(name), "__new__": lambda _, n: int(n)})
            monkeypatch.setattr(module, name, cast)
    for module in metric, cuda_screen:
        monkeypatch.setattr(module, "fma", lambda a, b, c: np.float32(float(a) * float(b) + float(c)))
    for module in metric, cuda_kernels:
        monkeypatch.setattr(module, "math", SimpleNamespace(sqrt=np.sqrt, nextafter=np.nextafter))
    monkeypatch.setattr(cuda_kernels, "_sign_bit", lambda value: int(np.signbit(value)))
    return block


def cases():
    rng = np.random.default_rng(5)
    lattice = rng.integers(0, 7, (2100, 2)).astype(np.float32)
    # Far from the first query the rough measure has no digit left, and the exact one must decide.
    distant = np.vstack([[0, 0], 3000 + rng.random((1100, 2))]).astype(np.float32)
    yield pytest.param(lattice, None, 3, id="ties")
    yield pytest.param(lattice[:1030], [8, 8], 2, id="periodic")
    yield pytest.param(distant, None, 0.1, id="distant")
    yield pytest.param(rng.random((40, 2), np.float32), None, 0.4, id="few")


@pytest.mark.parametrize(("points", "period", "radius"), list(cases()))
def test_the_kernels_equal_numpy(block, points, period, radius):
    queries, k = points[:5], np.array([3, 0, 34, 1, 10])
    plain = [(each, each, np.zeros(len(each), np.float32)) for each in (points, queries)]
    matrix, index = reference.distances(*plain, period), Index(points, period=period, backend="cpu")

    def run(make, predicates, *state):
        layout, *arguments, _ = index._problem(predicates, False)[1]
        block.launch(make(layout, LAUNCH), len(queries), *arguments, True, *state)

    def check(make, predicates, rows, *more):
        offsets = np.cumsum([0, *map(len, rows)])
        found = np.full(offsets[-1], metric.NO_ITEM), np.full(offsets[-1], np.inf, np.float32)
        run(make, predicates, *more, (offsets.copy(), *found))
        reference.assert_found(
            SimpleNamespace(offsets=offsets, indices=found[0], distances=found[1]), rows, matrix
        )

    rows, counts = reference.touching(matrix, np.float32([radius] * 5), True), np.zeros(5, np.int64)
    run(cuda_kernels.counter, Spheres(queries, radius), counts)
    assert counts.tolist() == [len(row) for row in rows]
    check(functools.partial(cuda_kernels.finder, take=cuda_kernels.store), Spheres(queries, radius), rows, 1)
    many = functools.partial(cuda_kernels.finder, take=cuda_kernels.keep_nearest)
    check(many, Nearest(queries, k), reference.nearest(matrix, k, True), 1)
    k = np.minimum(k, 32)
    check(cuda_nearest.nearest_few, Nearest(queries, k), reference.nearest(matrix, k, True), 0)
