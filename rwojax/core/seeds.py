"""Separate random streams, so that no use of a seed repeats the draws of another."""

import numpy as np

MAX_SEED = 2**32 - 1

# Streams 0, 1 and 8 belong to the targets' physics, the training tracks and a user's parameters.
_AGENT_STREAM, _EVALUATION_STREAM, _VALIDATION_STREAM, _SENSOR_STREAM = (2,), (3,), (4,), (5,)
_TARGET_STREAM, _TUNING_STREAM, _PROBE_STREAM = 6, 7, 9


def episode_seeds(seed: int, count: int) -> np.ndarray:
    """Return `count` uint32 seeds for evaluation. A larger `count` keeps the first seeds."""
    return np.random.SeedSequence(seed, spawn_key=_EVALUATION_STREAM).generate_state(count)


def validation_seeds(count: int) -> np.ndarray:
    return np.random.SeedSequence(0, spawn_key=_VALIDATION_STREAM).generate_state(count)


def tuning_seeds(count: int) -> np.ndarray:
    """Return the seeds of the episodes on which a baseline is tuned."""
    return np.random.SeedSequence(0, spawn_key=(_TUNING_STREAM,)).generate_state(count)


def tuning_generator() -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(1, spawn_key=(_TUNING_STREAM,)))


def agent_generator(seed: int) -> np.random.Generator:
    """Return the generator of probing noise, which is independent of a target with that seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_AGENT_STREAM))


def probe_generator(seed: int, block: int) -> np.random.Generator:
    """Return the generator of one `block` of probes, so a restored tuner can redraw the block."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_PROBE_STREAM, block)))


def sensor_generator(seed: int) -> np.random.Generator:
    """Return the generator of the faults in a target's reward."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_SENSOR_STREAM))


def target_generator(seed: int, step: int) -> np.random.Generator:
    """Return the generator for learning on a target.

    It depends on `step`, so that a resumed run does not replay its first episodes.
    """
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_TARGET_STREAM, step)))
