"""Timing the search kernels."""
