experiments:
  wood:
    scenario:
      kind: map
      habitat: {kind: noise, width: 8, height: 6, coverage: 0.7, scale: 0.3}
      density: 3
      dispersal: {kind: normal, sigma: 1}
    speciation: [0.02, 0.1]
    replicates: 2
    seed: 5
    history: [{before: 8, density: 2, out_of_deme: disperse}]
    pause_before: [3]
    events: speciations
