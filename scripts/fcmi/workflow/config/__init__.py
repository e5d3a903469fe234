"""Reading a config: its keys and limits, and how it is laid over a preset."""
