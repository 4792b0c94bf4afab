"""The study file. The Snakefile imports this package, so it stays clear of NumPy and xarray."""
