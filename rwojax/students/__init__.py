"""Learning on a target: DAgger, labellers and estimators."""
