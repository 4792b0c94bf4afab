"""Every event of a run at its exact time, and the genealogy that they make."""
