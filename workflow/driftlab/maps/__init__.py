"""Users' maps and dispersal matrices."""
