"""The classical Gillespie algorithm with event skipping.

Its job is to check the independent engine, so it shares no stepping code with it: it follows all lineages
together, in ordinary floating point, with NumPy's generator.
"""

from driftkernels.sequential.gillespie import Simulator, simulate

__all__ = ["Simulator", "simulate"]
