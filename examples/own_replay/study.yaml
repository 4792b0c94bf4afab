# driftlab run examples/own_replay/study.yaml
title: How far do lineages jump?

experiments:
  plain:
    scenario:
      kind: infinite
      area: {kind: circle, radius: 10}
      dispersal: {kind: normal, sigma: 2}
    speciation: 1e-2
    replicates: 3
    events: all

rules: jumps.smk
