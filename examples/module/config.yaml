study:
  title: An island
  results: results/diversity
  experiments:
    island:
      scenario: {kind: non_spatial, individuals: 1000}
      speciation: 1e-2
      replicates: 5
