"""`driftlab init`: from a map and a few options to a study that ends in minutes."""
