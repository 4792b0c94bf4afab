# From a budget to the land that is chosen.
