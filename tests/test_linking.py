"""Every CUDA kernel in the source links, for every card. Other tests link further forms of some."""

import ast
from pathlib import Path

import numpy as np
import pytest
from tests.driftkernels.coalescence.cases import CASES, FIELD
from tests.driftkernels.search.test_search import add_weights
from tests.linking import linked

from driftkernels import gpu
from driftkernels.coalescence import cuda, noise, noise_cuda, sample, scenarios, state
from driftkernels.coalescence.lineages import LINEAGE, MOVER, Share
from driftkernels.expectation import gradient
from driftkernels.generator_rate.cuda import iterate_kernel
from driftkernels.mathfn import cuda_device, measure, table
from driftkernels.partition import kernel as partition
from driftkernels.partition.layout import layout
from driftkernels.search import cuda_kernels as search
from driftkernels.search.cuda_nearest import nearest_few
from driftkernels.search.launch import Launch
from driftkernels.search.metric import Layout
from driftlab.benchmarking import on_device

pytestmark = pytest.mark.extra("cuda")
ROOT = Path(__file__).parents[1]
MOVERS, LINEAGES = np.zeros(1, MOVER), np.zeros(1, LINEAGE)
PAIRS, WORDS, TICK = np.zeros((1, 2), np.uint64), np.zeros(1, np.uint32), np.uint64(0)
BYTES, INDICES, TABLE = np.zeros(1, np.uint8), np.zeros(1, np.int64), np.zeros((2, 2))
MEMBERS = state.Members(WORDS, INDICES, WORDS)
COUNTERS, KEY = np.zeros((4, 1), np.uint32), (np.uint32(0), np.uint32(0))
SEARCH = Layout("float64", 2, "spheres", "boxes", True, False), Launch(256, 8)
PROBLEM, ROWS, WEIGHTS = (TABLE, TABLE, (0.0,) * 4, False), (INDICES, INDICES, TABLE[0]), (TABLE[0],) * 2


def makes_a_kernel(node):
    """Whether it is a decorator or a call that does."""
    uses = getattr(node, "decorator_list", []) + [node] * isinstance(node, ast.Call)
    for use in uses:
        name, keywords = ast.unparse(getattr(use, "func", use)), getattr(use, "keywords", [])
        if name == "functools.partial":
            name = ast.unparse(use.args[0])
        if name.endswith(("cuda_kernel", "cuda.jit")) and "device" not in [each.arg for each in keywords]:
            return True
    return False


def in_the_source():
    """The file and lines of each top-level statement that is a kernel or builds one, by name."""
    found = {}
    for file in sorted({*ROOT.glob("kernels/**/*.py"), *ROOT.glob("workflow/**/*.py")}):
        if file.name != "gpu.py" and "cuda" in (text := file.read_text()):
            for top in ast.parse(text).body:
                if any(map(makes_a_kernel, ast.walk(top))):
                    name = f"{file.parent.name}.{file.stem}.{getattr(top, 'name', top.lineno)}"
                    found[name] = file, range(top.lineno - 1, top.end_lineno + 1)
    return found


def measuring(name):
    """The first launch of that name with which the accuracy suite measures a sine."""
    launches = []

    class Recording(cuda_device.Cuda):
        lanes, batch, __init__ = cuda_device.BLOCK, 1 << 22, object.__init__
        empty, put, get = map(staticmethod, (np.zeros, np.ascontiguousarray, np.asarray))
        launch = staticmethod(lambda *launch: launches.append(launch))

    sines = [each for each in table.functions()["sin"] if (each.dtype, each.backend) == ("float32", "cuda")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measure._Trial, "row", lambda trial: measure.unmeasured(trial.function))
        measure.measure(sines, Recording(), measure.Effort(True, 10, 10))
    return next(launch for launch in launches if launch[0].py_func.__name__ == name)


def tables(name):
    return scenarios.tabulate(CASES[name][0]).tables


# A kernel and its arguments.
LAUNCHES = {
    "benchmarking.on_device.find_difference": lambda: (on_device.find_difference, BYTES, BYTES, BYTES),
    "benchmarking.on_device.wait": lambda: (on_device.wait, 1),
    "coalescence.cuda.advance_kernel": lambda: (
        cuda.advance_kernel,
        *(MOVERS, 1, tables("normal_map"), PAIRS, TICK, TICK, WORDS, 1, 1, 0),
    ),
    "coalescence.cuda.clear_kernel": lambda: (cuda.clear_kernel, WORDS, 1),
    "coalescence.cuda.heirs_kernel": lambda: (cuda.heirs_kernel, WORDS, WORDS),
    "coalescence.cuda.load_kernel": lambda: (cuda.load_kernel, LINEAGES, MOVERS, PAIRS, 0),
    "coalescence.cuda.merge_kernel": lambda: (cuda.merge_kernel, MOVERS, 1, WORDS, TICK, True, PAIRS, WORDS),
    "coalescence.cuda.seed_kernel": lambda: (
        cuda.seed_kernel,
        *(sample.circle(1), Share(0, 1, 5), 0, MOVERS, PAIRS, 1),
    ),
    "coalescence.cuda.unload_kernel": lambda: (cuda.unload_kernel, MOVERS, PAIRS, WORDS, LINEAGES, 0),
    "coalescence.noise_cuda.fill_kernel": lambda: (
        noise_cuda.fill_kernel,
        *(noise.tabulate(FIELD), 0, 0, 1, np.zeros(1, np.bool_), 0),
    ),
    "expectation.sweeps.Sweeps": lambda: (
        gradient._back.all_on_cuda,
        *(1, 1, (1, gradient.Nodes(INDICES, INDICES, *[TABLE[0]] * 5), TABLE, TABLE[0], TABLE[0], TABLE)),
    ),
    "generator_rate.cuda.iterate_kernel": lambda: (iterate_kernel, COUNTERS, *KEY, 1, COUNTERS),
    "driftkernels.loops.Loop": lambda: (state._one_by_one.on_cuda, 0, 1, (Share(0, 1, 1), 0, MEMBERS)),
    "mathfn.cuda_device._over_items": lambda: measuring("over_items"),
    "mathfn.cuda_device._screen": lambda: measuring("_screen"),
    # With so few items, it asks for room for three blocks, which a T4 lacks.
    "partition.kernel.build": lambda: (partition.build(layout(4, 4, 0, [0]), BYTES.dtype, ()), *[1] * 12),
    "search.cuda_kernels.clear": lambda: (search.clear, *ROWS[1:]),
    "search.cuda_kernels.counter": lambda: (search.counter(*SEARCH), *PROBLEM, INDICES, 0),
    "search.cuda_kernels.finder": lambda: (search.finder(*SEARCH, search.store), *PROBLEM, 1, ROWS, 0),
    "search.cuda_kernels.pack": lambda: (search.pack, TABLE, TABLE, 0, 0, 1.0, INDICES),
    "search.cuda_kernels.replayer": lambda: (search.replayer(add_weights), *ROWS, WEIGHTS),
    "search.cuda_nearest.nearest_few": lambda: (
        nearest_few(SEARCH[0]._replace(nearest=True), SEARCH[1]),
        *(*PROBLEM, 1, ROWS, 0),
    ),
}
SOURCES = in_the_source()


def test_no_kernel_is_left_out():
    assert set(LAUNCHES) == set(SOURCES)


@pytest.mark.parametrize("name", LAUNCHES)
def test_it_links(name):
    (kernel, *arguments), (file, lines) = LAUNCHES[name](), SOURCES[name]
    source = kernel.py_func.__code__
    assert Path(source.co_filename).name == file.name and source.co_firstlineno in lines
    code = linked(kernel, *arguments)
    assert ".entry" in code and ".extern .func" not in code
    if name.startswith("coalescence") and kernel is not cuda.advance_kernel:
        assert ".f64" not in code


def test_bounds_that_a_card_cannot_meet_would_be_noticed(monkeypatch):
    def mark(words):
        words[0] = 1

    kernel = gpu.cuda_kernel(mark, launch_bounds=(512, 3))
    assert ".minnctapersm 2" in linked(kernel, WORDS, capabilities=[(7, 5)])
    monkeypatch.setattr(gpu, "RESIDENT", {})
    with pytest.raises(AssertionError, match="minnctapersm will be ignored"):
        linked(kernel, WORDS, capabilities=[(7, 5)])
