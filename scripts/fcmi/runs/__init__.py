"""Runs: their keys, the job that trains a block of them, their files, and their store."""
