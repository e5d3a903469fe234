"""From a config to the files that it calls for. Imports no torch."""
