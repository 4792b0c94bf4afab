# Run this with `driftlab run study.yaml`, and open results/report.html. After an edit, run it again:
# only what changed is redone. Every key is described in driftlab's docs/study.md.
title: My first study
question: How does the number of species depend on how far seeds travel?

experiments:
  forest: # a name of your choice
    scenario:
      kind: map
      # A generated map, on which 60% of the cells are habitat. For a map of your own, give its path from
      # this file's folder, as in `habitat: maps/forest.tif`.
      habitat: {kind: noise, width: 48, height: 48, coverage: 0.6, scale: 0.08}
      density: 4 # individuals in a habitat cell
      dispersal: {kind: normal, sigma: 1} # in cells
    speciation: [1e-3, 3e-3, 1e-2] # the chance that a birth starts a new species
    replicates: 10
    seed: 1
    sweep: {scenario.dispersal.sigma: [0.5, 1]} # each value is simulated

    # More to try:
    # analyses: true # abundances, species-area curves, a map of richness and more
    # loss: # the species lost since the whole map was habitat
    #   baseline: {kind: noise, width: 48, height: 48, coverage: 1}
    #   after: [0, 100, equilibrium] # generations
