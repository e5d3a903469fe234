"""From tables of results to figures. Nothing here reads a store.

`settings` names the curves, `series` picks their numbers, `style` gives every figure its look, and
`curves` and `tradeoffs` draw.
"""
