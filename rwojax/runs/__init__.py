"""The one lifecycle of a run, and a class for each kind of run."""
