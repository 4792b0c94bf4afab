# driftlab run examples/own_map/study.yaml
title: A future whose map a rule makes

experiments:
  forest:
    scenario: {kind: map, habitat: forest.csv, dispersal: {kind: normal, sigma: 1}}
    speciation: 0.02
    replicates: 5
    forecast:
      after: 10
      futures:
        east cleared: {habitat: cleared.csv}

rules: clearing.smk
