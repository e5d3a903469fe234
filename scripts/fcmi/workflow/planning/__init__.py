"""From a config to keys, files and figures. Nothing here writes to the disk."""
