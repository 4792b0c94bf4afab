# The numbers of docs/planning.md: how far the default study's answer depends on what it assumes.
title: How much do the assumptions matter?
question: What happens to the island's forecast under another speciation, age of species, dispersal or starting landscape?

experiments:
  base: &base
    scenario: &island
      kind: map
      grid: {cell_size: 60}
      habitat: {file: island/cover.tif, classes: [1, 2, 3], per_hectare: 200}
      smallest_patch: 500
      dispersal: {kind: normal, sigma: 30, units: m}
    speciation: 1e-4
    protracted: {min_age: 100}
    replicates: 40
    seed: 1
    forecast:
      start_year: 2025
      generation_years: 25
      years: [2025, 2125, 3000]
      baseline: no reserve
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
    speciation: [1e-5, 1e-3]

  no_age:
    <<: *base
    protracted: null

  greater_age:
    <<: *base
    protracted: {min_age: 1000}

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
      start_year: 1975
      generation_years: 25
      years: [2025]
      futures:
        kept: {habitat: *fragments}
        lost: [{year: 1975, habitat: *fragments}, {year: 2025, habitat: *mountain}]

  from_the_fragments:
    <<: *base
    scenario: {<<: *island, habitat: *fragments}
    forecast:
      start_year: 2025
      generation_years: 25
      years: [2025]
      futures:
        lost: *none
