"""Trained policies and their files. They run on NumPy alone."""
