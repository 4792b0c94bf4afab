"""Coalescence on a ladder of ever coarser landscapes, whose cost grows as log(1 / speciation)."""

VERSION = 3  # raised by any change that would give a seed another community
