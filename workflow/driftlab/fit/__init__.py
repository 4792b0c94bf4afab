"""Fitting keys to a census: simulations of it, the posterior, and the checks of that."""

SIMULATIONS_VERSION = 1  # raise it when a simulation's statistics change, so that stored ones are not reused
