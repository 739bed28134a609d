"""Running a policy on the JAX source and on host targets."""
