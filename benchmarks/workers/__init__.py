"""Programs that each take one measurement in a new process, perhaps in a peer's environment."""
