# The default study. It needs no other file and no GPU. docs/study.md describes every key.
title: What does habitat loss cost?
question: >-
  A forest loses three quarters of its area. How many species go at once, and how many in the long run?
  Does it matter whether what is left lies in a few blocks (scale 0.04) or in many fragments (scale 0.25)?

experiments:
  forest:
    scenario:
      kind: map
      # With this seed both maps keep a quarter of the cells, so that they differ in shape alone.
      habitat: {kind: noise, width: 64, height: 64, coverage: 0.25, seed: 6}
      density: 8 # trees in a cell
      dispersal: {kind: normal, sigma: 1} # in cells
    sweep: {scenario.habitat.scale: [0.04, 0.25]} # patches are about 1 / scale cells across
    speciation: 1e-3
    replicates: 20
    seed: 1
    loss:
      baseline: {kind: noise, width: 64, height: 64, coverage: 1}
      after: [0, 10, 100, equilibrium] # generations since the loss
    analyses: [rank_abundance, species_area, nearest_conspecific, richness_map: {radius: 4}]

# The quick set of each. The other studies in this folder have the full ones.
validation:
accuracy:
benchmarks:
