# Every function and edge case: snakemake --cores all --configfile config/accuracy.yaml
# With `--config inputs=FOLDER`, published worst cases are read from FOLDER/reference/cuda_worst_cases.csv.
title: The accuracy of this machine's arithmetic
question: Do this GPU, driver and compiler compute what the simulation assumes?

accuracy:
  functions: all
  samples:
    float32: 4294967296 # 2^32. Functions of one float32 get every value instead.
    float64: 268435456 # 2^28
  cpu_samples: 4194304
  mpfr_samples: 131072
