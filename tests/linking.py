"""Building a kernel as a launch does, up to the machine code, for cards that are not here."""

from collections import defaultdict
from types import SimpleNamespace

import pytest

pytest.importorskip("numba_cuda")

from driftkernels import cards, gpu

if not cards.compiler():
    pytest.skip("numba-cuda has no compiler", allow_module_level=True)

# V100, T4 and RTX 20, A100, RTX 40, H100 and H200, RTX 50.
CAPABILITIES = (7, 0), (7, 5), (8, 0), (8, 9), (9, 0), (12, 0)
SERVED = [each for each in CAPABILITIES if each >= cards.OLDEST_CARD[cards.compiler().version[0]]]
OLDEST = SERVED[:1]  # for a kernel's further forms, where those are many or large


def _library(kernel, arguments, bounds, capability):
    """That of the object which numba-cuda makes at a kernel's first launch."""
    device = SimpleNamespace(compute_capability=capability)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gpu.dispatcher, "get_current_device", lambda: device)
        patch.setattr("numba.cuda.cudadrv.devices.get_context", lambda: SimpleNamespace(device=device))
        options = kernel.targetoptions | {"launch_bounds": bounds}
        return gpu.dispatcher._Kernel(kernel.py_func, tuple(map(gpu.typeof, arguments)), **options).library


def linked(kernel, *arguments, capabilities=SERVED):
    """Link it for each card, and give the PTX that link-time optimisation leaves for the oldest.

    NumPy arrays stand for device arrays. Cards that have the same launch bounds share numba's part.
    """
    alike, codes = defaultdict(list), []
    for capability in capabilities:
        alike[gpu.fitted(getattr(kernel, "wanted_bounds", None), capability)].append(capability)
    for bounds, sharers in alike.items():
        library = _library(kernel, arguments, bounds, sharers[0])
        for capability in sharers:
            target = (*capability, "a" * (capability >= (9, 0)))
            assert library.get_cubin(target).code.startswith(b"\x7fELF")
            assert "warning" not in library.get_linkerinfo(target).lower(), library.get_linkerinfo(target)
            codes = codes or [library.get_lto_ptx(target)]
    return codes[0]


def unoptimised(kernel, *arguments):
    """The LLVM code of a kernel and its helpers, before NVIDIA's compiler has fused any product."""
    return "\n".join(_library(kernel, arguments, None, SERVED[0]).llvm_strs)
