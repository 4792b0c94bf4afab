"""The figures of the benchmark suites."""
