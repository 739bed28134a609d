"""Resetting and stepping any Gymnasium environment, and reading what it returns."""

import contextlib
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rwojax.core import stops
from rwojax.core.errors import InputError
from rwojax.core.user_code import blamed
from rwojax.envs import step_count

_LARGEST_REWARD = float(np.finfo(np.float32).max)
_OLD_STEP = (
    "The target's step returns four values, as in the old Gym interface. It must return "
    "Gymnasium's five: observation, reward, terminated, truncated and info."
)
_OLD_RESET = (
    "The target's reset follows the old Gym interface. As in Gymnasium, it must take seed and "
    "options, and return two values: observation and info."
)


class Step(NamedTuple):
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]


@contextlib.contextmanager
def during(episode: int, step: int) -> Iterator[None]:
    """Add the episode and step to an `InputError`. Both count from 1; step 0 is the reset."""
    try:
        yield
    except InputError as error:
        when = f"step {step}" if step else "the start"
        raise InputError(f"At {when} of episode {episode}: {error}") from error


@contextlib.contextmanager
def _explained(symptom: str, cause: str) -> Iterator[None]:
    """Turn an error that matches the pattern `symptom` into an `InputError` that says `cause`.

    The old Gym interface fails inside whichever wrapper first unpacks its results.
    """
    try:
        yield
    except (TypeError, ValueError) as error:
        if re.search(symptom, str(error)):
            raise InputError(cause) from error
        raise


def reset(env: gym.Env, seed: int) -> Step:
    with _explained(r"keyword argument '(seed|options)'|to unpack \(expected 2", _OLD_RESET):
        results: Any = env.reset(seed=seed)
    paired = isinstance(results, tuple | list) and len(results) == 2
    if not paired or not isinstance(results[1], Mapping | None):
        raise InputError(_OLD_RESET)
    return Step(results[0], 0.0, False, False, results[1] or {})


def _within(space: Any, action: Any) -> Any:
    """Cast `action` to `space`'s dtype, and clip it, since float32 rounding may cross a bound."""
    if not (isinstance(space, gym.spaces.Box) and space.low.dtype.kind == "f"):
        return action
    return np.asarray(np.minimum(np.maximum(action, space.low), space.high), space.dtype)


def counted_step(env: gym.Env, action: Any) -> Step:
    """Count and take one step of a user's environment that is not in a pool."""
    step_count.spend(1)
    with blamed("The target's step"):
        return step(env, action)


def close(env: gym.Env) -> None:
    """Close `env`, and only warn if closing fails, so that no result is lost.

    Closing may have to park an instrument, so a signal waits until closing is done.
    """
    with stops.undisturbed():
        try:
            with blamed("Closing the environment"):
                env.close()
        except InputError as error:
            warnings.warn(str(error), stacklevel=2)


def step(env: gym.Env, action: np.ndarray) -> Step:
    """Step `env`. The reward is one number, but only `checked_reward` checks that it is finite."""
    action = _within(getattr(env, "action_space", None), action)
    with _explained(r"to unpack \(expected 5, got 4", _OLD_STEP):
        observation, reward, terminated, truncated, info = env.step(action)
    return Step(
        observation,
        _number("reward", reward),
        terminated is not None and bool(_number("terminated", terminated)),
        truncated is not None and bool(_number("truncated", truncated)),
        info if isinstance(info, Mapping) else {},
    )


def _number(name: str, value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(item := np.asarray(value).item(), str | bytes):
            return float(item)
    raise InputError(f"The target's {name} must be one number a step, not {value!r:.60}.")


def checked_reward(reward: float) -> float:
    if not abs(reward) <= _LARGEST_REWARD:
        found = "NaN" if math.isnan(reward) else "infinite in float32"
        raise InputError(f"The reward is {found}. The environment must pay a finite number.")
    return reward


def is_ours(env: gym.Env) -> bool:
    """Whether `env` comes from `rwojax_bridges`, however it was wrapped or registered."""
    kinds = type(env.unwrapped).__mro__
    return any(kind.__module__.startswith("rwojax_bridges.") for kind in kinds)


def told_state(info: Mapping[str, Any], size: int) -> np.ndarray | None:
    """The true state [size] from a target's `info`, or None if that is not `size` numbers."""
    try:
        state = np.asarray(info.get("state"))
    except (TypeError, ValueError):
        return None
    fits = state.shape == (size,) and state.dtype.kind in "fiu" and np.isfinite(state).all()
    return state if fits else None
