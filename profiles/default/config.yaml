cores: all
# A job that was killed is simply run again: results are written whole or not at all.
rerun-incomplete: true
# The run holds a lock of its own, which ends with its process.
nolock: true
# The other scheduler's solver is a program for Intel Macs, which Apple silicon runs only with Rosetta.
scheduler: greedy
# It weighs every job that is ready for each one that it starts, which is slow in a large sweep.
scheduler-subsample: 256
