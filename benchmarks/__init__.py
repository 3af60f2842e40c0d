"""Each figure is a ratio to its peer in the same run. docs/benchmarks.md has the method and the results."""
