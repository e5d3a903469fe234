"""Models that others trained: their weights, the hub that holds them, and their features."""
