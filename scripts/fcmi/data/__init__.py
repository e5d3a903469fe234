"""Readers that turn a data set into a pool of labelled examples."""
