cores: all
# A job that was killed is simply run again: results are written whole or not at all.
rerun-incomplete: true
# The run holds a lock of its own, which ends with its process. See workflow/rules/start.smk.
nolock: true
# The other scheduler's solver is a program for Intel Macs, which Apple silicon runs only with Rosetta.
scheduler: greedy
