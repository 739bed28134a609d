"""The random actions under which every simulator of a task is timed."""

import numpy as np

# The car steers and accelerates gently and never brakes, so that it moves and meets some road.
_BOUNDS = {"car": ([-0.3, 0.0, 0.0], [0.3, 0.4, 0.0]), "cartpole": ([-1.0], [1.0])}


def random_actions(task: str, shape: tuple[int, ...]) -> np.ndarray:
    """Actions [*shape, A]."""
    low, high = _BOUNDS[task]
    return np.random.default_rng(0).uniform(low, high, (*shape, len(low))).astype(np.float32)
