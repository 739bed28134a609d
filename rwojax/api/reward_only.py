"""`rwojax.reward_only`: the reward-only observation, for use with any other trainer."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from rwojax.core import arguments, user_code
from rwojax.core import settings as schemas
from rwojax.core.conditions import SENSOR_SETTINGS, Conditions
from rwojax.core.errors import InputError, unknown
from rwojax.envs.reward_only_gymnasium import RewardOnly
from rwojax.envs.reward_view import RewardView


def reward_only(env: Any, *, features: str | Callable = "raw", **sensor: Any) -> Any:
    """Wrap an environment so that its observation holds only past rewards and actions.

    Use the wrapper to train a reward-only policy with another library. The environment's rewards
    and actions do not change.

    Args:
        env: A Gymnasium environment, a gymnax environment, or a gymnax pair `(env, params)`.
        features: What the observation holds. `"raw"` is the paper's observation: the last reward,
            and the last action scaled to [-1, 1]. You may also give a function `(xp, history)`, or
            its `module:function` name, as for `train`.
        **sensor: The sensor's faults, such as `reward_noise`. The settings reference lists them. A
            fault changes the observation, and not the reward that `step` returns.

    Returns:
        The wrapped environment, of the same kind as `env`. A pair `(env, params)` gives a pair.

    Raises:
        InputError: If `env` is of another kind, or the features or a sensor setting are invalid.
    """
    arguments.functions(features=features)
    if features != "raw":
        if not (callable(features) or user_code.names_function(str(features))):
            raise unknown("features", str(features), ["raw", "module:function"])
        features = user_code.admit("features", features)
    for key in sensor.keys() - set(SENSOR_SETTINGS):
        raise unknown("sensor setting", key, SENSOR_SETTINGS)
    conditions = Conditions(**schemas.checked(Conditions, sensor))
    own = features if callable(features) else None
    if isinstance(env, gym.Env):
        return RewardOnly(env, RewardView(env.action_space, own, conditions))
    inner, params = env if isinstance(env, tuple) and len(env) == 2 else (env, None)
    if isinstance(inner, type) or not callable(getattr(inner, "action_space", None)):
        raise InputError(f"env must be one Gymnasium or gymnax environment, not {env!r:.60}.")
    from rwojax.envs.reward_only_gymnax import RewardOnlyGymnax  # only this case needs JAX

    space = inner.action_space(inner.default_params if params is None else params)
    wrapped = RewardOnlyGymnax(inner, RewardView(space, own, conditions))
    return wrapped if inner is env else (wrapped, params)
