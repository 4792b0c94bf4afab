"""Choosing the units of land that leave the most of today's species, by their expected number."""
