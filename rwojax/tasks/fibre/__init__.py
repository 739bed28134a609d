"""Fibre coupling."""
