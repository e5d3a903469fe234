"""From a config to keys, stores and figures. Planning changes no result."""
