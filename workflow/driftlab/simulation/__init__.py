"""From an experiment's settings to its communities and their summary."""
