"""The harness that times and tunes kernels, and the suites that use it. See docs/benchmarks.md."""
