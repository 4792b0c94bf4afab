"""Timing whole commands and forecasts."""
