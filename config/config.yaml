# The defaults. Override them with --config KEY=VALUE or --configfile FILE.
# docs/configuration.md describes every key.

preset: quick # or paper: the published protocols
data_dir: data # where data sets are looked for, and downloaded to
device: auto # or cpu, or cuda
jobs_per_gpu: 2
cuda_graphs: false
