# driftlab run examples/own_function/study.yaml
title: The accuracy of my own functions

accuracy:
  functions: [] # none of the built-in ones
  edge_cases: false
  equal_bits: false
  own:
    softplus:
      file: functions.py
      reference: softplus_exact
      wide: softplus # in float64 it is accurate enough to screen its own float32 results
      range: [-80, 80]
      bound: 6
    naive_norm:
      file: functions.py
      reference: norm_exact
      range: [1e-18, 1e18]
      bound: 2
