"""Flax networks and the action distribution."""
