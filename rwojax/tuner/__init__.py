"""Tuning an instrument with the shipped policy. It needs no simulator, and only NumPy."""
