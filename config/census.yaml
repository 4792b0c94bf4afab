# A real forest, drawn over neutral ones. To estimate their keys from it, see config/fit.yaml.
#
#   snakemake --cores all --configfile config/census.yaml --config inputs=FOLDER
#
# FOLDER holds scbi/stems.csv: the living stems of the first census of the 400 x 640 m ForestGEO plot at the
# Smithsonian Conservation Biology Institute, Virginia, with the columns named below. The census is published
# at github.com/SCBI-ForestGEO/SCBI-ForestGEO-Data under CC BY 4.0, by the Smithsonian Conservation Biology
# Institute and ForestGEO (Bourg et al. 2013, doi 10.1890/13-0010.1).
title: A neutral forest beside a real one
question: Do the trees of the SCBI plot look like a neutral forest's?

experiments:
  scbi:
    scenario:
      kind: infinite
      area: {kind: rectangle, width: 40, height: 64} # cells of 10 m
      deme: 4 # 10,240 slots, for the plot's 8,000 or so trees of 10 cm and more
      dispersal: {kind: normal, sigma: 2, units: cells}
    speciation: [1e-4, 1e-3]
    sweep: {scenario.dispersal.sigma: [0.5, 1, 2]}
    replicates: 20
    observed:
      file: scbi/stems.csv
      x: x_m
      y: y_m
      species: species
      id: tree_id # a tree can have several stems
      drop: [unk] # the code of unidentified trees
      minimum: {column: dbh_mm, value: 100}
      extent: [400, 640]
      cell_size: 10
