import numpy as np
import pytest

from driftkernels.generator_rate import KEY, cpu
from driftlab.benchmarking.engine.ceiling import plain_philox

# Random123's known answer for Philox 4x32 with seven rounds, whose key is KEY.
DIGITS_OF_PI = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344]
ANSWER = [0x4DFCCABA, 0x190A87F0, 0xC47362BA, 0xB6B5242A]


def test_the_plain_generator_gives_the_published_answer():
    assert plain_philox(DIGITS_OF_PI, KEY, 1) == ANSWER


@pytest.mark.parametrize("width", [1, 256, 300])
def test_every_counter_goes_through_every_call(backend, width):
    counters = np.random.default_rng(width).integers(0, 2**32, (4, width), np.uint32)
    out = np.zeros_like(counters)
    if backend == "cpu":
        cpu.iterate(counters, *KEY, 3, out)
    else:
        from driftkernels.generator_rate.cuda import iterate
        from driftkernels.gpu import cuda

        iterate(cuda.to_device(counters), *KEY, 3, on_device := cuda.to_device(out))
        out = on_device.copy_to_host()
    assert out.T.tolist() == [plain_philox(counter, KEY, 3) for counter in counters.T.tolist()]


@pytest.mark.extra("cuda")
def test_the_cuda_kernel_compiles_with_no_call_or_local_memory():
    from driftkernels.generator_rate.cuda import iterate_kernel
    from driftkernels.gpu import ptx

    counters = np.zeros((4, 1), np.uint32)
    code = ptx(iterate_kernel, counters, *KEY, 1, counters)
    assert ".entry" in code and "call.uni" not in code and ".local" not in code
