"""The benchmarks that `benches/run` starts. `docs/performance.md` gives the method."""
