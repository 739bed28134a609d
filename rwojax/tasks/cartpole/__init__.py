"""Cartpole balance and swing-up."""
