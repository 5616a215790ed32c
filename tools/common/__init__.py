"""What the benchmarks and the trials share."""
