"""How policies learn: PPO, analytic gradients, DAgger, and their losses and optimisers."""
