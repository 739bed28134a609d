"""Training. `runner`, `run_folder`, `checkpoint` and `metrics_log` do the I/O; the rest is pure."""
