"""Coalescence on a ladder of ever coarser landscapes, whose cost grows as log(1 / speciation)."""
