"""The benchmark suite. `docs/performance.md` gives its method and its results."""
