"""Measuring a task, and `rwo check`."""
