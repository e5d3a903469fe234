"""Training runs: what decides one, how it is trained and saved, and how runs become a store."""
