"""What jobs cost, and what they ask of a machine or a cluster."""
