"""Lineage coalescence on a landscape."""
