# The account, partitions and GPUs come from the study's `cluster` section. See docs/running.md.
executor: slurm
jobs: 100
latency-wait: 60
slurm-init-seconds-before-status-checks: 10
# For users' rules that state no request of their own. Stored results are compressed about tenfold.
default-resources:
  mem_mb: (4000 + 20 * input.size_mb) * attempt
  disk_mb: 1000
