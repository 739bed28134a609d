"""`rwojax.reward_only`: our observation, for any other trainer."""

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
    """`env`, showing only the `features` of its past rewards and actions.

    It is a Gymnasium or a gymnax environment, or a gymnax pair `(env, params)`, and the result is
    of the same kind. Its rewards and actions stay as they are.

    `features` is `raw`, the paper's last reward and move, or a function `(xp, history)` as for
    `train`. `sensor` takes the faults, such as `reward_noise`, which reach only the observation.
    """
    arguments.functions(features=features)
    if features != "raw":
        if isinstance(features, str) and not user_code.names_function(features):
            raise unknown("features", features, ["raw", "module:function"])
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
    from rwojax.envs.reward_only_gymnax import RewardOnlyGymnax  # Gymnasium's needs no JAX

    space = inner.action_space(inner.default_params if params is None else params)
    wrapped = RewardOnlyGymnax(inner, RewardView(space, own, conditions))
    return wrapped if inner is env else (wrapped, params)
