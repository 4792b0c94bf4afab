#!/bin/sh
# Runs a command, and cancels the first Slurm job that starts and pre-empts the second: interfere.sh COMMAND...
running() { squeue --noheader --states=running --sort=i --format=%i; }
(
    until [ "$(running | wc -l)" -ge 2 ]; do sleep 0.2; done
    scancel "$(running | head -n 1)"
    sbatch --partition=urgent --cpus-per-task=8 --output=/dev/null --wrap=true
) &
exec "$@"
