"""The functions that the rules call through scripts/run_job.py, in a module for each stage.

One that runs the user's code returns what that code read, for its receipt.
"""
