"""The `benchmarks.search` section of a study."""

from typing import Annotated, Literal

from pydantic import Field

from driftlab.study.base import Count, OneOrMore
from driftlab.study.benchmarks.base import Suite

Size = Annotated[Count, Field(le=2**22)]


class SearchSuite(Suite):
    """Timings of search among uniform random points, beside k-d trees and full distance matrices."""

    FIGURES = ("search_times", "search_crossover")
    TUNED = True

    variants: OneOrMore[Literal["nearest", "count", "within"]] = ["nearest", "count"]
    """The k nearest points, the count of those within a radius, or their list."""
    types: OneOrMore[Literal["float32", "float64"]] = ["float64"]
    """The coordinates' types."""
    sizes: OneOrMore[Size] = [128, 512, 2048]
    """Numbers of points. There are as many queries."""
    cpu_sizes: list[Size] | None = None
    """Those for brute force on the CPU, if not `sizes`. The k-d tree runs at both."""
    dimensions: OneOrMore[Annotated[Count, Field(le=10)]] = [3]
    """Dimensions of the unit cube that holds the points."""
    k: OneOrMore[Annotated[Count, Field(le=4096)]] = [10]
    """Neighbours of each query. A radius is that of a ball which holds as many on average."""
    rivals: list[Literal["kdtree", "cdist", "torch"]] = ["kdtree", "cdist", "torch"]
    """SciPy's k-d tree, SciPy's `cdist` with `argpartition`, and PyTorch's `cdist` with `topk` on the GPU."""
    tuning_size: Size = 131_072
    """The number of points that `tune` times. Only CUDA has settings to tune."""
