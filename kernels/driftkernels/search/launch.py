"""How the CUDA search kernels are launched."""

from typing import NamedTuple

import numpy as np

from driftkernels import tuning
from driftkernels.search.metric import Layout

WARP, ALL_LANES = 32, 0xFFFFFFFF
DEFAULT = {"block_size": 256, "queries_per_warp": 8}
CANDIDATES = [
    {"block_size": size, "queries_per_warp": held} for size in (128, 256, 512) for held in (4, 8, 16)
]
MOST_QUERIES_PER_WARP = 16  # a kernel keeps two bits for each in one word
QUERY_BYTES = 256  # in each thread's registers, at most


class Launch(NamedTuple):
    threads: int  # in a block
    queries_per_warp: int

    @property
    def queries_per_block(self) -> int:
        return self.threads // WARP * self.queries_per_warp


def key(variant: str, dtype: str, dimensions: int) -> str:
    return f"{variant}/{dtype}/{dimensions}"


def launch_for(variant: str, layout: Layout) -> Launch:
    chosen = tuning.settings("search", "cuda", key(variant, layout.dtype, layout.dimensions), DEFAULT)
    size = layout.columns(layout.queries) * np.dtype(layout.dtype).itemsize
    return Launch(
        chosen["block_size"],
        min(chosen["queries_per_warp"], MOST_QUERIES_PER_WARP, max(1, QUERY_BYTES // size)),
    )
