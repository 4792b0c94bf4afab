"""Partition by CUB, and by CuPy's and NumPy's boolean masks. Each gives a call to time and its check."""

import ctypes
import functools
import hashlib
import importlib
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from driftkernels import tuning
from driftkernels.compiled import cache_folder
from driftkernels.partition import trial
from driftkernels.partition.request import address
from driftlab.benchmarking.harness import NotRun
from driftlab.benchmarking.partition.cases import POISON, Workload, dtype_of
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import atomic

Timed = tuple[Callable[[], Any], Callable[[Any], bool]]

SOURCE = Path(__file__).with_name("cub_partition.cu")
C_TYPES = {"float16": "__half", "float32": "float", "float64": "double", "bool": "bool"}
MOST_FOR_CUB = 2**31 - 1  # items; with 32-bit offsets it is at its fastest


def masks(workload: Workload) -> Timed:
    try:
        xp = importlib.import_module("cupy" if workload.backend == "cuda" else "numpy")
    except ImportError:
        raise NotRun("CuPy is not installed") from None
    dtype = workload.values.dtype
    if dtype.names:
        values = xp.asarray(workload.values.view(np.uint64)).reshape(-1, dtype.itemsize // 8)
        keys = values[:, 0]
    else:
        values = keys = xp.asarray(workload.values)
    flags = xp.asarray(workload.selectors[0]) if workload.variant.endswith("flags") else None

    def call() -> list[Any]:
        first = trial.is_low(keys) if flags is None else flags != 0
        if workload.variant == "three_way":
            either = trial.is_not_high(keys)
            return [values[first], values[either & ~first], values[~either]]
        bins = [values[first], values[~first]]
        return [xp.concatenate([bins[0], bins[1][::-1]])] if workload.one_array else bins

    return call, lambda found: workload.holds([array.reshape(-1) for array in found])


def cub(workload: Workload) -> Timed:
    """CUB has no public two-way form, so its one-array form, which moves the same bytes, stands in."""
    from driftkernels.gpu import cuda

    values, three_way = workload.values, workload.variant == "three_way"
    if len(values) > MOST_FOR_CUB:
        raise NotRun(f"the CUB program takes up to {MOST_FOR_CUB} items")
    library = cub_library(workload.item_type, workload.flag_type)
    if isinstance(library, str):
        raise NotRun(library)
    outs = (
        workload.outs if three_way or workload.one_array else [cuda.device_array(len(values), values.dtype)]
    )
    workload.tools.fill(outs[0], POISON)
    counts, room = cuda.to_device(np.zeros(2, np.int32)), ctypes.c_size_t(0)
    flags = workload.selectors[0] if workload.variant.endswith("flags") else None

    def run(scratch: Any) -> None:
        arrays = [scratch, values, flags, *[*outs, None, None][:3], counts]
        pointers = [ctypes.c_void_p(None if array is None else address(array)) for array in arrays]
        if error := library.partition(*pointers, ctypes.byref(room), len(values)):
            raise NotRun(f"the CUB program stopped with CUDA error {error}")

    def check(_: None) -> bool:
        found = counts.copy_to_host().tolist()[: 1 + three_way]
        return found == workload.counts[:-1] and workload.holds(outs)

    run(None)  # only asks how much scratch it needs
    return functools.partial(run, cuda.device_array(max(room.value, 1), np.uint8)), check


@functools.cache
def cub_library(item_type: str, flag_type: str) -> ctypes.CDLL | str:
    """The CUB program for these types, built once, or why there is none."""
    if not (nvcc := shutil.which("nvcc")):
        return "nvcc is not on the PATH"
    command = [nvcc, *cub_options(item_type, flag_type, tuning.architecture("cuda"))]
    version = subprocess.run([nvcc, "--version"], capture_output=True).stdout
    name = hashlib.sha256(repr((command[1:], version, SOURCE.read_bytes())).encode()).hexdigest()[:32]
    library = cache_folder() / "cub" / f"{name}.so"
    try:
        if not library.exists():
            with atomic(library) as temporary:
                subprocess.run(
                    [*command, SOURCE, "-o", temporary], capture_output=True, text=True, check=True
                )
        return ctypes.CDLL(str(library))
    except subprocess.CalledProcessError as error:
        return f"nvcc failed: {error.stderr.strip()[:200]}"
    except (OSError, InputError) as error:  # `atomic` gives the second
        return f"the CUB program cannot be kept or loaded: {error.__cause__ or error}"


def cub_options(item_type: str, flag_type: str, architecture: str) -> list[str]:
    dtype = dtype_of(item_type)
    item = f"Record{dtype.itemsize}" if dtype.names else C_TYPES.get(item_type, f"{item_type}_t")
    types = [
        f"-DITEM_TYPE={item}",
        f"-DFLAG_TYPE={C_TYPES.get(flag_type, f'{flag_type}_t')}",
        f"-DBAND={trial.BAND}",
    ]
    return ["-O3", "-std=c++17", f"-arch={architecture}", "-shared", "-Xcompiler=-fPIC", *types]


RIVALS = {"cub": ("cuda", cub), "cupy": ("cuda", masks), "numpy": ("cpu", masks)}
