"""Pointmass, in any dimension."""
