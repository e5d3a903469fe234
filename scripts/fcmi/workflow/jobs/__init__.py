"""A module for each job. The command of a rule names the module, whose `main` does the work."""
