"""Kernels for CUDA and the CPU: arrays in, arrays out."""

# Goes up whenever a seed would give another community.
STREAM_VERSION = 1
