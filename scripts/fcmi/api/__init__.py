"""The functions that train from Python, without Snakemake, with their checks and execution."""
