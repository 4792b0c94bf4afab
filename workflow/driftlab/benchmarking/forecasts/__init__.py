"""The benchmark suite of whole forecasts."""
