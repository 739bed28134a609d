"""One folder a task: its features, scripted controller, recipes, settings and targets."""
