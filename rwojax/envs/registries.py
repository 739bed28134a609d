"""Making the gymnax environment that a registry's name or a user's function stands for."""

import contextlib
import functools
import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from rwojax.core.calls import Call
from rwojax.core.errors import InputError, missing_extra, unknown
from rwojax.core.user_code import blamed, full_precision
from rwojax.envs import parameters
from rwojax.envs.adapter import Adapter
from rwojax.envs.brax_env import BraxEnv, is_brax_like
from rwojax.envs.randomised import Randomised


def make_adapter(
    name: str, maker: str | Callable, precision: str = "highest", values: Mapping[str, Any] = {}
) -> Adapter:
    """Make the environment of `maker`, with the parameters `values` from the setting `env`.

    A `maker` that is a string is only looked up in its registry, and never imported.
    """
    keywords = parameters.keywords_of(maker)[0] if callable(maker) else {}
    passed = parameters.taken_by(maker, values).keys() if callable(maker) else set[str]()
    with blamed(f"Making {name}"), full_precision():
        first = parameters.typed({key: values[key] for key in passed}, keywords)
        env, params = _pair(maker, parameters.middles(first))
    fields = parameters.fields_of(params)
    # In a registry, any other name is a keyword of the library's own class.
    others = values.keys() - passed - fields.keys()
    if callable(maker):
        parameters.refuse_unknown(name, others, [*keywords, *fields])
    passed, values = {*passed, *others}, parameters.typed(values, fields | keywords)
    ranges = parameters.ranges_in(values)
    if "max_steps_in_episode" in ranges:
        raise InputError("env.max_steps_in_episode must be one number, and not a range.")

    def made(chosen: Mapping[str, Any], again: bool) -> tuple[Any, Any]:
        pair = _pair(maker, {key: chosen[key] for key in passed}) if again else (env, params)
        return pair[0], parameters.with_fields(
            pair[1], {k: chosen[k] for k in chosen.keys() - passed}
        )

    with blamed(f"Making {name}"), full_precision():
        env, params = made(parameters.middles(values), again=bool(others))
    draw = functools.partial(made, again=bool(passed & ranges.keys()))
    return Adapter(name, env, params, precision, Randomised(draw, values) if ranges else None)


def _pair(maker: str | Callable, keywords: Mapping[str, Any]) -> tuple[Any, Any]:
    """Make the environment, and return it with its parameters."""
    made: Any = maker(**keywords) if callable(maker) else Call(maker, keywords)
    if isinstance(made, Call):
        registry, _, entry = made.name.partition(":")
        made = _LOOKUPS[registry](entry, **made.kwargs)
    if is_brax_like(made):
        made = BraxEnv(made)
    is_pair = isinstance(made, tuple) and len(made) == 2
    return made if is_pair else (made, getattr(made, "default_params", None))


def _from_gymnax(env_id: str, /, **kwargs: Any) -> Any:
    """Make a gymnax environment. A keyword goes to its params if they have it, else its class."""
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
