"""Episodes on the JAX source and on Gymnasium targets, and the baselines."""
