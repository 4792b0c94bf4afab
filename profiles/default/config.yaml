cores: all
# A job that was killed is simply run again: results are written whole or not at all.
rerun-incomplete: true
resources:
  gpu: 1
