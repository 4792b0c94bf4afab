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
    variants: [nearest, count, within]
    types: [float32]
    sizes: [256, 1024, 4096, 20000, 131072, 524288]
    cpu_sizes: [256, 1024, 4096, 20000]
  forecasts:
    # maps: FOLDER                # guadeloupe/ and new-guinea/
    gpu_cases: [guadeloupe_260m, guadeloupe_29m, new_guinea_900m, new_guinea_300m]
    cpu_cases: [guadeloupe_260m, guadeloupe_29m, new_guinea_900m]
  maps: {side: 36000}
  workflow:
  engine:
    # A case or rival whose folder is not named gets a `not run` row.
    # maps: FOLDER                # madingley/ and pycoalescence/
    # pycoalescence: ENV/bin/python
    # reference_engines: FOLDER
    rivals: [sequential, pycoalescence, reference]
    gpu_cases: [infinite_rare, infinite_replicates, infinite_large, madingley_rare, madingley_replicates,
                madingley_quarter, madingley_all, full_normal, full_clark, full_noise, full_map]
    cpu_cases: [infinite, infinite_rare, madingley, andes, andes_tiled, andes_coarse, andes_reproduction, non_spatial]
    auto_cases: [infinite_small, infinite, infinite_rare, madingley, madingley_rare, andes, non_spatial]
    community_cases: [infinite, madingley_rare]
    repeat_seconds: 3
    scaling:
      side: 1000
      speciation: 1e-3
      by_side: [316, 1000, 3162, 10000]
      by_speciation: [1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
      by_engine: [1e-3, 1e-4, 1e-5, 1e-6, 1e-9, 1e-12, 1e-15]
      by_replicates: [1, 4, 16, 64]
      by_threads: [1, 2, 4, 8, 16]
      by_shards: [1, 2, 4, 8, 16]
      memory: true
