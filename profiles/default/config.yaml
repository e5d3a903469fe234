# Applies to every run, and overrides a --profile key by key: keep resources out of it.
cores: all
rerun-incomplete: true
show-failed-logs: true
scheduler: greedy # The default solves an integer program before every job.
