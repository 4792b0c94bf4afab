# From a forest plot to a forecast that carries the plot's uncertainty.
#
#   driftlab run config/fit.yaml --config inputs=FOLDER
#
# FOLDER holds two downloads:
# - bci/BCI.csv: trees of 10 cm and more in the 50 hectares of Barro Colorado Island (Condit et al. 2002,
#   Science 295: 666). In R: data(BCI, package = "vegan"); write.csv(BCI, "BCI.csv")
# - guadeloupe/fcc123.tif: forest change, from the tutorial data of github.com/ghislainv/forestatrisk.
# With bci/quadrats.csv beside them, as docs/fits.md writes it, the hectares have their places.
title: From a plot to a forecast
question: If Marie-Galante's trees dispersed like Barro Colorado's, how many species would its clearings cost?

experiments:
  plot:
    scenario:
      kind: infinite
      cell_size: 20
      per_hectare: 425
      area: {kind: rectangle, width: 50, height: 25}
      dispersal: {kind: normal, sigma: 40, units: m}
    engine: multiscale
    speciation: 1e-6
    observed: {file: bci/BCI.csv, layout: sites, sites: bci/quadrats.csv}
    fit:
      parameters: {speciation: [1e-11, 1e-3], scenario.dispersal.sigma: [5, 200]}
      simulations: 2000

  island:
    posterior: plot
    accept_misfit: true # no neutral model matches this plot, so the forecast is only a demonstration
    scenario:
      kind: map
      grid: {region: [-61.35, 15.85, -61.18, 16.02], cell_size: 90}
      habitat: {file: guadeloupe/fcc123.tif, classes: [1, 2, 3], per_hectare: 425}
      smallest_patch: 5000
      dispersal: {kind: normal, sigma: 40, units: m}
    engine: multiscale
    # One plot cannot say how many species an island has, so it gives only the dispersal. This is a round
    # figure for the demonstration, and from no flora.
    richness: 150
    protracted: {min_age: 100}
    replicates: 39 # the fewest that give a 95% interval
    forecast:
      after: [0, 2, 20]
      generation_years: 25
      futures:
        cleared: {habitat: {file: guadeloupe/fcc123.tif, classes: [3], per_hectare: 425}}
