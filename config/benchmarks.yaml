# Every benchmark, at full size. On a GPU: snakemake tune --configfile config/benchmarks.yaml, then `benchmarks`.
title: driftlab's benchmarks
question: How fast are the kernels and the engine, beside their rivals and the hardware's limits?

benchmarks:
  partition:
    types: [int8, int16, int32, int64, float16, float32, float64, record16, record24]
    sizes: [2^16, 2^20, 2^24, 2^28]
    cpu_sizes: [2^16, 2^20, 2^24]
    shares: [0.05, 0.25, 0.5, 0.75]
    thresholds: [[0.05, 0.25], [0.25, 0.5], [0.5, 0.75], [0.75, 1]]
  search:
  engine:
