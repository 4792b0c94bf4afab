"""Counting a forecast on either back end, so that only its results come back to the host."""
