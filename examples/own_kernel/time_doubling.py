from typing import TYPE_CHECKING

import numpy as np

from driftlab.benchmarking.harness import recording
from driftlab.jobs import job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

ITEMS, BLOCK = 2**24, 256


def time_on_gpu(bench, x):
    from doubling import double

    from driftkernels.gpu import cuda

    on_device, y = cuda.to_device(x), cuda.device_array_like(x)
    bench.time(
        "double",
        {"items": ITEMS},
        call=lambda: double[ITEMS // BLOCK, BLOCK](on_device, y),
        check=lambda _: np.array_equal(y.copy_to_host(), 2 * x),
        bytes_moved=2 * x.nbytes,
    )


with job(snakemake), recording(snakemake.output.times, snakemake.params.backend) as bench:
    x = np.arange(ITEMS, dtype=np.float32)
    y = np.empty_like(x)
    if bench.backend == "cuda":
        time_on_gpu(bench, x)
    else:
        bench.not_run("double", {"items": ITEMS}, "there is no GPU", backend="cuda")
    bench.time(
        "double",
        {"items": ITEMS},
        call=lambda: np.add(x, x, out=y),
        check=lambda found: np.array_equal(found, 2 * x),
        implementation="numpy",
        backend="cpu",
        bytes_moved=2 * x.nbytes,
    )
