"""Making the gymnax environment that a registry's name or a user's function stands for."""

import contextlib
import io
import warnings
from collections.abc import Callable
from typing import Any

from rwojax.core.calls import Call
from rwojax.core.errors import missing_extra, unknown
from rwojax.core.user_code import blamed, full_precision
from rwojax.envs.adapter import Adapter
from rwojax.envs.brax_env import BraxEnv, is_brax_like


def make_adapter(name: str, maker: str | Callable, precision: str = "highest") -> Adapter:
    """A text `maker` is only looked up, never imported."""
    with blamed(f"Making {name}"), full_precision():
        made = maker() if callable(maker) else Call(maker, {})
        if isinstance(made, Call):
            registry, _, entry = made.name.partition(":")
            made = _LOOKUPS[registry](entry, **made.kwargs)
        if is_brax_like(made):
            made = BraxEnv(made)
        if not (isinstance(made, tuple) and len(made) == 2):
            made = made, getattr(made, "default_params", None)
    return Adapter(name, made[0], made[1], precision)


def _from_gymnax(env_id: str, /, **kwargs: Any) -> Any:
    """Those of `kwargs` that its parameters have go there, and the rest to its class."""
    import gymnax  # it takes seconds, and starts JAX's backend

    if env_id not in gymnax.registered_envs:
        raise unknown("gymnax environment", env_id, gymnax.registered_envs)
    usual = gymnax.make(env_id)[1]
    changed = {key: kwargs.pop(key) for key in list(kwargs) if hasattr(usual, key)}
    env, params = gymnax.make(env_id, **kwargs)
    return env, params.replace(**changed) if changed else params


def _from_brax(name: str, /, **kwargs: Any) -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # MJX lists the backends that it lacks
            from brax import envs
    except ImportError as error:
        raise missing_extra(f"brax:{name}", "brax", error) from error

    if name not in envs._envs:
        raise unknown("Brax environment", name, envs._envs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Brax System")  # a notice that it is no longer developed
        return envs.get_environment(name, **kwargs)


def _from_playground(name: str, /, **kwargs: Any) -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            from mujoco_playground import registry
    except ImportError as error:
        raise missing_extra(f"playground:{name}", "playground", error) from error

    if name not in registry.ALL_ENVS:
        raise unknown("Playground environment", name, registry.ALL_ENVS)
    return registry.load(name, config_overrides={"impl": "jax", **kwargs})  # Warp needs a GPU


_LOOKUPS: dict[str, Callable[..., Any]] = {
    "gymnax": _from_gymnax,
    "brax": _from_brax,
    "playground": _from_playground,
}
