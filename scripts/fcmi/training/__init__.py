"""Learners and the loop that runs them. Arrays in, arrays out: no xarray, pydantic or Snakemake."""
