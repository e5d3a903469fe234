"""From the scores of runs to what an attacker can learn of who was trained on.

`scores` reads a study, `references` says which runs each target may be compared with, `attacks`
turns the comparison into evidence, `metrics` measures its success, and `report` joins them.
"""
