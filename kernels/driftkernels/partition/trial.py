"""The predicates that benchmarks and tuning use. They are here so that their kernels are cached on disk."""

from typing import Any

# Every type holds these exactly. A benchmark sets the bins' shares through its data.
LOW, MIDDLE, HIGH = 40, 80, 120


def is_low(value: Any) -> bool:
    return value < LOW


def is_not_high(value: Any) -> bool:
    return value < MIDDLE


def key_is_low(record: Any) -> bool:
    return record["key"] < LOW


def key_is_not_high(record: Any) -> bool:
    return record["key"] < MIDDLE
