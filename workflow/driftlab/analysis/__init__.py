"""Statistics of simulated communities and of field censuses. See docs/analyses.md."""
