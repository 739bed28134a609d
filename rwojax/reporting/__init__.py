"""Statistics, progress, plots and video."""
