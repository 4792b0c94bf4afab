import numpy as np
import pytest

from driftkernels.mathfn import edges, equal_bits
from driftkernels.mathfn.device import Cpu, device_for
from driftkernels.mathfn.formats import FORMATS


def case_and_row(name, dtype, backend="cpu", fastmath=False):
    pairs = zip(edges.cases(dtype, backend, fastmath), edges.unchecked(dtype, backend, fastmath), strict=True)
    return next((case, row) for case, row in pairs if case.name == name)


@pytest.mark.parametrize("fastmath", [False, True])
@pytest.mark.parametrize("dtype", FORMATS)
def test_edge_cases_pass(dtype, fastmath, backend):
    rows = {row.function: row for row in edges.check(dtype, backend, fastmath, device_for(backend))}
    assert {row.verdict for row in rows.values()} == {"pass"}, rows
    if not fastmath:
        assert rows["contraction"].excused == (backend == "cuda")
        assert rows["compiler_stress"].inputs > 2000
    elif (backend, dtype) == ("cuda", "float32"):
        # Which operations flush depends on the linker, but if none does, fastmath never reached the kernel.
        assert any("flushes subnormals" in row.note for row in rows.values())


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize(
    "name, truth",
    [
        *dict(isnan=np.isnan, isinf=np.isinf, isfinite=np.isfinite, signbit=np.signbit).items(),
        *dict(fmin=np.fmin, fmax=np.fmax, subnormals=np.multiply).items(),
        ("contraction", lambda a, b, c: a * b + c),
    ],
)
def test_expected_results_are_numpys(name, truth, dtype):
    case, row = case_and_row(name, dtype)
    with np.errstate(all="ignore"):
        results = truth(*case.inputs.copy().view(dtype)).astype(dtype)
    assert edges.judged(row, case, results, fastmath=False).verdict == "pass"


@pytest.mark.parametrize(
    "dtype, backend, fastmath, verdict",
    [
        ("float32", "cuda", True, "pass"),
        ("float32", "cuda", False, "fail"),
        ("float64", "cuda", True, "fail"),
        ("float32", "cpu", True, "fail"),
    ],
)
def test_flushing_passes_only_where_it_is_documented(dtype, backend, fastmath, verdict):
    case, row = case_and_row("subnormals", dtype, backend, fastmath)
    flushed = case.expected.copy().view(dtype) * 0
    row = edges.judged(row, case, flushed, fastmath)
    assert (row.verdict, row.excused + row.beyond_bound) == (verdict, 10)


@pytest.mark.parametrize(
    "name, faulty",
    [
        ("signbit", lambda a: a < 0),  # blind to -0
        ("isnan", lambda a: a.view("u4") == 0x7FC00000),  # blind to payloads
        ("fmin", lambda a, b: np.where(a < b, a, b)),  # a NaN wins
        ("fused_product", lambda a, b, c: a * b + c),
        ("compiler_stress", lambda a, b, c: np.ones_like(a)),  # a NaN is lost
    ],
)
def test_planted_faults_fail(name, faulty):
    case, row = case_and_row(name, "float32")
    with np.errstate(all="ignore"):
        results = faulty(*case.inputs.copy().view("float32")).astype("float32")
    row = edges.judged(row, case, results, fastmath=False)
    assert row.verdict == "fail" and row.worst_input


@pytest.mark.parametrize("name", equal_bits.PROBES)
def test_each_probe_depends_on_its_input(name):
    words = np.random.default_rng(0).integers(2**64, size=(3, 1000), dtype=np.uint64)
    assert all(len(set(output)) > 100 for output in equal_bits.outputs(name, device_for("cpu"), words))


def test_one_differing_bit_is_found():
    class Spoiling(Cpu):
        def get(self, array):
            array[1, -1] ^= np.uint64(array.shape[1] == 5000)
            return array

    row = equal_bits.compare("philox", device_for("cpu"), Spoiling(), samples=5000, seed=0)
    assert (row.verdict, row.beyond_bound) == ("fail", 1)


@pytest.mark.gpu
@pytest.mark.parametrize("name", equal_bits.PROBES)
def test_cpu_and_cuda_give_equal_bits(name):
    row = equal_bits.compare(name, device_for("cpu"), device_for("cuda"), samples=100_000, seed=0)
    assert row.verdict == "pass", row
