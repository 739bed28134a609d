"""The declared tables and figures of `rwo reproduce`, and `rwo bench`."""
