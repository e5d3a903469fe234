"""What the rules ask of the plan: from a job's wildcards to its inputs, params and resources."""
