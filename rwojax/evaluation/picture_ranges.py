"""Measuring the range of a target's pictures, where their bounds are open or far too wide.

Pictures are kept as uint8, so the 256 levels must lie where the values are.
"""

import gymnasium as gym
import numpy as np

from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.envs import step_count, stepping
from rwojax.policies import pictures
from rwojax.policies.observation_spec import ObservationSpec, Part
from rwojax.tasks.custom import UNBOUNDED
from rwojax.tasks.task import Task

EPISODES, STEPS = 8, 16  # of random moves
_LEAST_USED = 1 / 8  # a channel that uses less of its bounds than this gets a measured range
_MARGIN = 0.25  # added on each side for unseen values, as a share of the range seen


def measured_spec(env: gym.Env, task: Task) -> ObservationSpec:
    """Return `env`'s observation spec. `env` is stepped only if its first pictures need it."""
    spec, space = ObservationSpec.of(env.observation_space), env.observation_space
    doubtful = [
        index
        for index, part in enumerate(spec.parts)
        if part.bounds and not _plain_bytes(part, space[part.key] if part.key else space)  # type: ignore[index]
    ]
    if not doubtful or stepping.is_ours(env):
        return spec
    for steps in (0, STEPS):
        with step_count.announced("Measuring the range of the pictures", EPISODES * steps, 1):
            frames = _frames(env, task, spec, steps)
        spans = {index: _span(spec.parts[index], frames[index]) for index in doubtful}
        if not any(spans.values()) and all(_extent(np.stack(frames[each])) for each in doubtful):
            return spec
    for index, span in spans.items():
        if span and not np.all(np.subtract(span[1], span[0]) < UNBOUNDED):
            raise InputError(
                f"{spec.parts[index].name} is a picture with open bounds, and was blank in "
                f"{EPISODES} short episodes, so its range is unknown. Give its Box finite bounds."
            )
    parts = (part._replace(measured=spans.get(index)) for index, part in enumerate(spec.parts))
    return ObservationSpec(tuple(parts))


def _plain_bytes(part: Part, space: gym.Space) -> bool:
    return part.holds_bytes and space.dtype == np.uint8


def _frames(env: gym.Env, task: Task, spec: ObservationSpec, steps: int) -> list[tuple]:
    """Return each part's values from a few episodes of up to `steps` steps, with fixed seeds."""
    rng, seen = np.random.default_rng(0), []
    for seed in range(EPISODES):
        with blamed("The target's reset"):
            now = stepping.reset(env, seed)
        drift = rng.uniform(-0.5, 0.5, task.move_size)
        for step in range(steps + 1):
            if step:
                action = task.to_action(np, drift + rng.uniform(-0.5, 0.5, drift.shape))
                now = stepping.counted_step(env, action)
            if step % 4 == 0 or now.terminated or now.truncated:
                seen.append([value.copy() for value in spec.values(now.observation)])
            if now.terminated or now.truncated:
                break
    return list(zip(*seen, strict=True))


def _span(part: Part, frames: tuple[np.ndarray, ...]) -> pictures.Span | None:
    """The lows and highs [C] that suit `frames`, or None if the bounds suit every channel."""
    assert part.bounds is not None
    pixels = np.stack([pictures.channels_last(frame) for frame in frames])
    channels = [_extent(pixels[..., index]) for index in range(pixels.shape[-1])]
    (low, high), spans = part.bounds, []
    usable = 0 < high - low < UNBOUNDED
    for extent in channels:
        # A blank channel with unusable bounds borrows another channel's range.
        extent = extent or (None if usable else next(filter(None, channels), None))
        if extent is None:
            spans.append((low, high) if usable else (-np.inf, np.inf))
            continue
        least, most = extent
        inside = min(most, high) - max(least, low)
        fitting = usable and inside >= max(_LEAST_USED * (high - low), (most - least) / 2)
        margin = _MARGIN * (most - least)
        spans.append((low, high) if fitting else (least - margin, most + margin))
    return None if set(spans) == {part.bounds} else tuple(zip(*spans, strict=True))


def _extent(values: np.ndarray) -> tuple[float, float] | None:
    """Return the least and greatest of `values`, or None if all values are equal.

    One value far from all the others, such as 0, 65,535 or the far plane, means "no reading" and is
    ignored.
    """
    levels = np.unique(values).astype(float)
    levels = levels[np.abs(levels) < UNBOUNDED]
    if len(levels) > 2 and levels[-1] - levels[-2] > 2 * (levels[-2] - levels[0]):
        levels = levels[:-1]
    if len(levels) > 2 and levels[1] - levels[0] > 2 * (levels[-1] - levels[1]):
        levels = levels[1:]
    return (float(levels[0]), float(levels[-1])) if len(levels) > 1 else None
