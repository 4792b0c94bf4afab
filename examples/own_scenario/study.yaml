# driftlab run examples/own_scenario/study.yaml
title: Species along a river

experiments:
  river:
    scenario:
      kind: own
      file: river.py
      settings: {from_upstream: 0.9}
      area: {kind: rectangle, width: 500, height: 1}
    speciation: [1e-3, 1e-2]
    replicates: 20
