"""The `benchmarks` section of a study, and each suite's part of it."""
