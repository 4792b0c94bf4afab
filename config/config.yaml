# The default study. It needs no download and no GPU, and `driftlab example FOLDER` gives you a copy.
title: What would reserves save on a forested island?
question: >-
  An island has 1,000 ha of forest, and farmers will clear all that is not on its mountain. How many of today's
  tree species go, when and where? Would 160 ha of reserves save more of them in one piece, or in sixteen?

experiments:
  forest:
    scenario: # today's landscape
      kind: map
      grid: {cell_size: 60} # metres
      # An invented island. 1, 2 and 3 are coastal, lowland and upland forest, 4 is farmland and 5 village.
      habitat: {file: island/cover.tif, classes: [1, 2, 3], per_hectare: 200} # trees that bear seed
      smallest_patch: 500 # trees; a smaller copse would breed species of its own
      dispersal: {kind: normal, sigma: 30, units: m}
    speciation: 1e-4 # the chance that a new tree is of a species that is new to the island
    protracted: {min_age: 100} # generations; a younger family, often a single tree, is no species yet
    replicates: 100 # for a standard error of under 2% on what the clearing costs
    seed: 1
    forecast:
      start_year: 2025
      generation_years: 25
      years: [2025, 2050, 2125, 2300, 3000]
      baseline: no reserve # the future that the others are compared with
      futures:
        no reserve:
          habitat: {file: island/cover.tif, classes: [3], per_hectare: 200}
        one large reserve:
          habitat:
            any_of:
              - {file: island/cover.tif, classes: [3]}
              - file: island/cover.tif
                classes: [1, 2]
                within: {file: island/reserves.geojson, where: {PLAN: one large}}
            per_hectare: 200
        many small reserves:
          habitat:
            any_of:
              - {file: island/cover.tif, classes: [3]}
              - file: island/cover.tif
                classes: [1, 2]
                within: {file: island/reserves.geojson, where: {PLAN: many small}}
            per_hectare: 200
    analyses: [rank_abundance, species_area]

# The quick set of each self-check.
validation:
accuracy:
benchmarks:
