# Run this with `driftlab run study.yaml`, and open results/report.html. After an edit, run it again:
# only what changed is redone. Every key is described in driftlab's docs/study.md.
title: My first study
question: How many of today's species does clearing cost, and how soon?

experiments:
  forest: # a name of your choice
    scenario: # today's landscape
      kind: map
      # A generated map, on which 80% of the cells are habitat. For a map of your own, give its path from
      # this file's folder, as in `habitat: maps/forest.tif`.
      habitat: {kind: noise, width: 48, height: 48, coverage: 0.8, scale: 0.08}
      density: 8 # individuals in a habitat cell
      dispersal: {kind: normal, sigma: 1} # in cells
    speciation: 1e-3 # the chance that a birth starts a new species
    replicates: 20
    seed: 1
    forecast:
      after: [0, 2, 20, 200] # generations from now
      generation_years: 25
      futures: # names of your choice; `unchanged` is always there too
        half cleared: {habitat: {kind: noise, width: 48, height: 48, coverage: 0.4, scale: 0.08}}
        mostly cleared: {habitat: {kind: noise, width: 48, height: 48, coverage: 0.15, scale: 0.08}}

    # More to try:
    # analyses: true # abundances, species-area curves, a map of richness and more
    # sweep: {scenario.dispersal.sigma: [0.5, 2]} # each value is simulated
