"""Tuning an instrument with the shipped policy. Tuning needs only NumPy, and no simulator."""
