"""Tasks that are written as a user would write them. `rwo reproduce suite` trains on these."""
