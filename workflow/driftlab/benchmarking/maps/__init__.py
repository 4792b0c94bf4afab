"""Timing the reading of maps."""
