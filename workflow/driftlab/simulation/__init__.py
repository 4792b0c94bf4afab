"""From a scenario to its communities and their summary."""
