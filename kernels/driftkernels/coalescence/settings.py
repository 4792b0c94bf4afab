"""How the engine divides its work. None of this changes a result."""

from dataclasses import dataclass

from driftkernels import tuning
from driftkernels.backend import Backend


@dataclass(frozen=True)
class Settings:
    memory: int | None = None  # bytes for a batch; by default, what suits the back end
    slices: float = 1.0  # multiplies the lengths of slices
    handover: int = 24  # lineages for each CPU thread, below which the CPU takes over from the GPU
    block: int = 128  # threads in a block of the kernel that advances lineages, up to 256
    looks: int = 1  # rings that a GPU thread takes before its warp makes its moves
    patient_looks: int = 3  # the same where moves are costly or rare
    in_turn: int = 8  # the most lineages that a GPU thread takes from the queue at once
    thin_warps: int = 8  # warps for each multiprocessor that few lineages are spread over


def tuned(backend: Backend) -> Settings:
    """The settings that `snakemake tune` found best for this device, or the defaults."""
    defaults = {name: getattr(Settings, name) for name in ("block", "looks", "thin_warps")}
    return Settings(**tuning.settings("engine", backend, "advance", defaults))
