# snakemake --profile profiles/slurm ...   See docs/cluster.md.
executor: slurm
jobs: 64
local-cores: 2
retries: 2 # Each retry doubles a job's memory and run time.
keep-going: true
latency-wait: 60
# It needs no accounting database, and does not lag as sacct may.
slurm-status-command: squeue

# For all jobs, unless the config's `slurm` says otherwise. Left out, they are SLURM's defaults.
default-resources:
  mem_mb: 2000
  runtime: 15
  # slurm_account: my-account
  # slurm_partition: my-partition
