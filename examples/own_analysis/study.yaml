# driftlab run examples/own_analysis/study.yaml
title: How many species are rare?

experiments:
  meadow:
    scenario:
      kind: map
      habitat: {kind: noise, width: 24, height: 24, coverage: 0.7, scale: 0.1}
      density: 4
      dispersal: {kind: normal, sigma: 1}
    speciation: [1e-3, 1e-2]
    replicates: 5

rules: rarity.smk
extra: {rare_up_to: 10} # individuals
