"""Measuring the accuracy of a device's mathematical functions. `table` lists them and `measure` does it."""
