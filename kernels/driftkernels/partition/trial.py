"""The predicates that benchmarks and tuning use. They are here so that their kernels are cached on disk."""

from typing import Any

# Values lie in three bands this wide, which every type can hold. The data set the bins' shares.
BAND = 40


def is_low(value: Any) -> bool:
    return value < BAND


def is_not_high(value: Any) -> bool:
    return value < 2 * BAND


def key_is_low(record: Any) -> bool:
    return record["key"] < BAND


def key_is_not_high(record: Any) -> bool:
    return record["key"] < 2 * BAND
