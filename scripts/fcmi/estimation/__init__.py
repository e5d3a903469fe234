"""From a store to estimates of its bounds. Nothing here imports torch or Snakemake.

`stores` reads the runs, `statistics` counts them, and `formulas` turns the counts into bounds.
`plugin` and `bayes` hold the estimators, and `influence` and `intervals` their uncertainty.
`estimates` joins these into results, which `tables`, `summary` and `comparison` show to users.
"""
