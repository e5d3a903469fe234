"""From tables of results to figures. Nothing here reads a store.

`settings` names the curves, `series` picks their numbers, and `curves` and `tradeoffs` draw.
`style`, `palettes`, `axes` and `legends` give every figure its look. Only drawing loads seaborn.
"""
