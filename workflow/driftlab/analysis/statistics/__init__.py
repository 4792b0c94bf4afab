"""A file for each key of `analyses`, with the `Statistic` of that name."""
