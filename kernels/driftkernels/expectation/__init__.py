"""Expected richness, its gradient and its maps, from the mean density of lineages on a ladder."""
