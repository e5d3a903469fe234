"""The functions that the rules' commands name, in a module for each stage.

One that runs the user's code returns what that code read, for its receipt.
"""
