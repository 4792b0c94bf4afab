"""Timing the partition kernels."""
