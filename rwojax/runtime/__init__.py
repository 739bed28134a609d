"""Where JAX runs: devices, several processes, and the compilation cache."""
