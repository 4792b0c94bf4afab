# The default study. It needs no other file and no GPU. docs/study.md describes every key.
title: What does clearing a forest cost?
question: >-
  A forest loses three quarters of its area. How many of today's species go, and when? Does it matter whether
  what is left lies in a few blocks or in many fragments?

experiments:
  forest:
    scenario:
      kind: map
      habitat: {kind: noise, width: 64, height: 64, coverage: 1}
      density: 8 # trees in a cell
      dispersal: {kind: normal, sigma: 1} # in cells
    speciation: 1e-3
    replicates: 20
    seed: 1
    forecast:
      after: [0, 2, 10, 50, 200, 1000] # generations
      generation_years: 25
      # With this seed both maps keep a quarter of the cells. Patches are about 1 / scale cells across.
      futures:
        blocks: {habitat: {kind: noise, width: 64, height: 64, coverage: 0.25, seed: 6, scale: 0.04}}
        fragments: {habitat: {kind: noise, width: 64, height: 64, coverage: 0.25, seed: 6, scale: 0.25}}
    analyses: [rank_abundance, species_area]

# The quick set of each. The other studies in this folder have the full ones.
validation:
accuracy:
benchmarks:
