"""From an experiment's settings and maps to all that a simulation reads."""
