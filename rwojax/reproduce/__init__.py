"""`rwo reproduce`: the experiments behind every published score."""
