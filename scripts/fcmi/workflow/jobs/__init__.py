"""What only the programs in scripts/ need, as they run in a job."""
