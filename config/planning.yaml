# The numbers of docs/planning.md: how far the default study's answer depends on what it assumes.
title: How much do the assumptions matter?
question: What happens to the island's forecast under another speciation, dispersal or starting landscape?

experiments:
  base: &base
    scenario: &island
      kind: map
      grid: {cell_size: 60}
      habitat: {file: island/cover.tif, classes: [1, 2, 3], per_hectare: 200}
      smallest_patch: 500
      dispersal: {kind: normal, sigma: 30, units: m}
    speciation: 1e-4
    replicates: 40
    seed: 1
    forecast:
      after: [0, 40, 200]
      generation_years: 25
      futures:
        no reserve: &none
          habitat: &mountain {file: island/cover.tif, classes: [3], per_hectare: 200}
        one large reserve:
          habitat:
            any_of:
              - &upland {file: island/cover.tif, classes: [3]}
              - file: island/cover.tif
                classes: [1, 2]
                within: {file: island/reserves.geojson, where: {PLAN: one large}}
            per_hectare: 200
        many small reserves:
          habitat: &fragments
            any_of:
              - *upland
              - file: island/cover.tif
                classes: [1, 2]
                within: {file: island/reserves.geojson, where: {PLAN: many small}}
            per_hectare: 200

  speciation:
    <<: *base
    speciation: [1e-6, 1e-5, 1e-3]

  dispersal:
    <<: *base
    sweep:
      scenario.dispersal:
        - {kind: normal, sigma: 15, units: m}
        - {kind: normal, sigma: 120, units: m}
        - {kind: clark2dt, shape: 900, tail: 1, units: m}

  # The lowlands were cleared 50 years ago, but for the small reserves. What would it cost to lose those now?
  from_the_old_forest:
    <<: *base
    forecast:
      after: [2, 42]
      generation_years: 25
      futures:
        kept: {habitat: *fragments}
        lost: [{at: 0, habitat: *fragments}, {at: 2, habitat: *mountain}]

  from_the_fragments:
    <<: *base
    scenario: {<<: *island, habitat: *fragments}
    forecast:
      after: [0, 40]
      generation_years: 25
      futures:
        lost: *none
