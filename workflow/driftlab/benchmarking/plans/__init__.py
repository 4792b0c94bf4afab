"""The benchmark suite of choosing land."""
