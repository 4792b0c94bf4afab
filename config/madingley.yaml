# Herbivores of 6 to 12 kg from the Madingley ecosystem model: 4.2e9 individuals on 65 x 180 cells.
#
#   snakemake --cores all --configfile config/madingley.yaml --config inputs=FOLDER
#
# FOLDER holds two maps, which Juniper Tyree publishes with necsim-rust (MIT or Apache-2.0,
# github.com/juntyr/necsim-rust, doi 10.5281/zenodo.5220080):
#   habitat.tif    from maps/madingley/fg0size12, at commit c8c3023
#   dispersal.tif  maps/madingley_dispersal.tif, at commit 5f7e80d
#
# The study is sized for a GPU. The published runs use uniform turnover, so there is no turnover map.
title: Madingley herbivores
question: Does driftlab find the species richness that necsim-rust's authors published for this landscape?

experiments:
  sparse_sample:
    scenario: &madingley
      kind: map
      habitat: habitat.tif
      dispersal: {kind: matrix, file: dispersal.tif}
    sample: {fraction: 2.5e-6}
    speciation: 1e-6
    published:
      source: &source necsim-rust's job logs, github.com/juntyr/necsim-rust-analysis at commit d3b13f1
      richness:
        - {speciation: 1e-6, mean: 3412.8, sd: 42.5}

  million_sample:
    scenario: *madingley
    sample: {fraction: 2.5e-4}
    speciation: [1e-2, 1e-3, 1e-6, 1e-8]
    community: false
    published:
      source: *source
      richness:
        - {speciation: 1e-2, mean: 1039187.9, sd: 124.5}
        - {speciation: 1e-3, mean: 915525.0, sd: 279.3}
        - {speciation: 1e-6, mean: 14514.9, sd: 100.5}
        - {speciation: 1e-8, mean: 242.0, sd: 16.2}

  dense_sample:
    scenario: *madingley
    sample: {fraction: 0.025}
    speciation: [1e-3, 1e-6]
    community: false
    published:
      source: *source
      richness:
        - {speciation: 1e-3, mean: 12808669.3, sd: 1844.7}
        - {speciation: 1e-6, mean: 31112.5, sd: 180.1}
