"""Learning from a target's own observations: DAgger students, estimators and the PPO baseline."""
