"""The workflow's side: from a config to files and jobs. Only the command imports from here."""
