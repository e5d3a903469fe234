"""From the scores of runs to what an attacker can learn of who was trained on.

`scores` and `folders` read a study, and `models` and `targets` one given model. `references` says
which runs each target may be compared with, and `attacks` turns the comparison into evidence.
`transfer` applies that to a given model. `metrics` and `privacy` measure its success, and `audits`
joins them.
"""
