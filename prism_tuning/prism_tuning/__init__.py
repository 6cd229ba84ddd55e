"""Episodes in bulk: benchmarks and their reports."""
