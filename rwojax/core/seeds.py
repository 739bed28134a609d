"""Separate random streams, so that no use of a seed repeats the draws of another."""

import numpy as np

MAX_SEED = 2**32 - 1

# Streams 0, 1 and 8 belong to the targets' physics, the training tracks and a user's parameters.
_AGENT_STREAM, _EVALUATION_STREAM, _VALIDATION_STREAM, _SENSOR_STREAM = (2,), (3,), (4,), (5,)
_TARGET_STREAM, _TUNING_STREAM, _PROBE_STREAM = 6, 7, 9


def episode_seeds(seed: int, count: int) -> np.ndarray:
    """`count` uint32 seeds. Asking for more keeps the first ones."""
    return np.random.SeedSequence(seed, spawn_key=_EVALUATION_STREAM).generate_state(count)


def validation_seeds(count: int) -> np.ndarray:
    return np.random.SeedSequence(0, spawn_key=_VALIDATION_STREAM).generate_state(count)


def tuning_seeds(count: int) -> np.ndarray:
    """For the episodes on which a baseline is tuned."""
    return np.random.SeedSequence(0, spawn_key=(_TUNING_STREAM,)).generate_state(count)


def tuning_generator() -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(1, spawn_key=(_TUNING_STREAM,)))


def agent_generator(seed: int) -> np.random.Generator:
    """For a policy's probing noise, which must not echo a target that has the same seed."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_AGENT_STREAM))


def probe_generator(seed: int, block: int) -> np.random.Generator:
    """For a `block` of a tuner's probes, which a restored tuner can draw again."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_PROBE_STREAM, block)))


def sensor_generator(seed: int) -> np.random.Generator:
    """For the faults in a target's reward."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=_SENSOR_STREAM))


def target_generator(seed: int, step: int) -> np.random.Generator:
    """For learning on a target. A run that resumes at `step` does not replay its first episodes."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_TARGET_STREAM, step)))
