"""History, the reward sensor, settings, errors and seeds: what every layer shares."""
