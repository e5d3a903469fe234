"""From a store to its bounds. Imports neither torch nor Snakemake."""
