"""From a data source to a pool of examples, and from a pool to supersamples and masks.

`sources.load_pool` reads what `settings` describe, through `builtin`, `images` or `tables`. A
table's cells come from `formats` and `grids`, and `columns` says what they mean. Data that is in
memory goes through `inputs` and `pool.pool_from_arrays`. `supersamples` and `sampling` then draw.
"""
