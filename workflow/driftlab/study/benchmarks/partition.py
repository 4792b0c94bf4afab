"""The `benchmarks.partition` section of a study."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field, PlainValidator

from driftlab.study.base import Number, OneOrMore
from driftlab.study.benchmarks.base import Suite

Variant = Literal["partition_flags", "partition_predicate", "two_way_flags", "two_way_predicate", "three_way"]
FlagType = Literal["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
ItemType = Literal[
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    "float16", "float32", "float64", "record16", "record24", "record32",
]  # fmt: skip

VARIANTS = get_args(Variant)
BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
LARGEST = 2**38


def items_in(size: int | str, item_size: int) -> int:
    """How many items a size stands for."""
    return size if isinstance(size, int) else max(1, int(size.split()[0]) // item_size)


def _size(value: Any) -> int | str:
    written = re.fullmatch(
        r"(2(?:\^|\*\*))?(\d+(?:\.\d*)?(?:e\+?\d\d?)?) *([a-z]*)", str(value).strip().lower()
    )
    if written and written[3] in ("", *BYTES):
        number = 2 ** min(float(written[2]), 64) if written[1] else float(written[2])
        number *= BYTES.get(written[3], 1)
        if 1 <= number <= LARGEST and (written[3] or number.is_integer()):
            return f"{int(number)} B" if written[3] else int(number)
    raise ValueError("should be whole items, such as 1e6 or 2^24, or bytes, such as 64 MiB, from 1 to 2^38")


def _pair(pair: list[float]) -> list[float]:
    if len(pair) != 2 or pair[0] > pair[1]:
        raise ValueError("should be two shares, the smaller first, such as [0.25, 0.5]")
    return pair


Size = Annotated[int | str, PlainValidator(_size, json_schema_input_type=int | str)]
Fraction = Annotated[Number, Field(ge=0, le=1)]


class PartitionSuite(Suite):
    """Timings of partition beside a copy, CUB, and CuPy's and NumPy's boolean masks."""

    FIGURES = ("partition_throughput", "partition_ceiling", "partition_rivals")
    TUNED = True
    IGNORED_BY_TUNING = {"sizes", "cpu_sizes", "shares", "thresholds", "rivals"}

    variants: OneOrMore[Variant] = list(VARIANTS)
    """The forms to time and tune."""
    types: OneOrMore[ItemType] = ["int32"]
    """The items' types. A record's name gives its bytes. Tuning covers the sizes of these types."""
    flag_types: OneOrMore[FlagType] = ["uint8"]
    """The flags' types, for the variants that take flags."""
    sizes: OneOrMore[Size] = [2**15, 2**18, 2**21]
    """Lengths of the input, in items (`1e6`, `2^24`) or bytes (`64 MiB`)."""
    cpu_sizes: list[Size] | None = None
    """Lengths for the CPU, if not `sizes`. An empty list leaves the CPU out."""
    shares: OneOrMore[Fraction] = [0.5]
    """The shares of the items that are selected."""
    thresholds: Annotated[
        list[Annotated[OneOrMore[Fraction], AfterValidator(_pair)]], Field(min_length=1)
    ] = [[0.25, 0.5]]
    """For three-way, pairs of the shares that the first predicate and the second select."""
    rivals: list[Literal["cub", "cupy", "numpy"]] = ["cub", "cupy", "numpy"]
    """What to time on the same inputs. CUB needs nvcc."""
    tuning_size: Size | None = None
    """The length that `tune` times. The default is 256 MiB on a GPU and 32 MiB on the CPU."""
