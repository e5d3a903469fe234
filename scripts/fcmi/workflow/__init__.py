"""The workflow's side: from a config to files and jobs. The library imports nothing from here."""
