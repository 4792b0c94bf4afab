"""How exported species are named."""

SPECIES_BYTES = 24  # as in necsim-rust; here they hold the species' label, with the highest byte first
