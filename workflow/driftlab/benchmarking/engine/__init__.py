"""Timing whole simulations."""
