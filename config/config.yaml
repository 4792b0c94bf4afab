# The default study. It needs no download and no GPU, and `driftlab example FOLDER` gives you a copy.
title: Which land should a forested island protect?
question: >-
  An island has 1,000 ha of forest with 100 species of tree, and farmers are clearing all that is not on its
  mountain. There is money to protect 160 ha. Which land saves the most species, and is that better than one
  large reserve, or sixteen small ones?

experiments:
  forest:
    scenario: # today's landscape
      kind: map
      grid: {cell_size: 60} # metres
      # An invented island. 1, 2 and 3 are coastal, lowland and upland forest, 4 is farmland and 5 village.
      habitat: {file: island/cover.tif, classes: [1, 2, 3], per_hectare: 200} # trees that bear seed
      # Example values: within 30 m of an edge there are fewer trees, and they die sooner.
      edge_effect: {depth: 30, density: 0.6, turnover: 2}
      smallest_patch: 500 # trees; a smaller copse would breed species of its own
      dispersal: {kind: normal, sigma: 30, units: m}
    richness: 100 # species today
    protracted: {min_age: 100} # generations; a younger family, often a single tree, is no species yet
    replicates: 60
    seed: 1
    forecast:
      start_year: 2025
      generation_years: 25
      years: [2025, 2050, 2075, 2300, 3000]
      baseline: no reserve # the future that the others are compared with
      futures:
        no reserve:
          clearing: &clearing
            hectares_a_year: 17
            until: 2075
            risk: edge
            spare: &mountain {file: island/cover.tif, classes: [3]}
        one large reserve:
          clearing:
            <<: *clearing
            spare: {any_of: [*mountain, {file: island/reserves.geojson, where: {PLAN: one large}}]}
        sixteen small reserves:
          clearing:
            <<: *clearing
            spare: {any_of: [*mountain, {file: island/reserves.geojson, where: {PLAN: many small}}]}
      plans: # driftlab chooses this land
        chosen land: {action: protect, budget: 160, units: {size: 240}}
    analyses: [rank_abundance, species_area]

# The quick set of each self-check.
validation:
accuracy:
benchmarks:
