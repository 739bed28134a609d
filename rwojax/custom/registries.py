"""Making the gymnax environment that a registry's name or a user's function stands for."""

import contextlib
import io
import warnings
from collections.abc import Callable
from typing import Any

import gymnax

from rwojax.core.errors import missing_extra, unknown
from rwojax.core.user_code import blamed
from rwojax.custom.adapter import Adapter
from rwojax.custom.brax_env import BraxEnv


def make_adapter(name: str, maker: str | Callable) -> Adapter:
    """A text `maker` is only looked up, never imported."""
    with blamed(f"Making {name}"):
        if callable(maker):
            made = maker()
        else:
            registry, _, entry = maker.partition(":")
            made = {"gymnax": _from_gymnax, "brax": _from_brax}[registry](entry)
        if any(kind.__module__ == "brax.envs.base" for kind in type(made).__mro__):
            made = BraxEnv(made)
        if not (isinstance(made, tuple) and len(made) == 2):
            made = made, getattr(made, "default_params", None)
    return Adapter(name, *made)


def _from_gymnax(env_id: str) -> Any:
    if env_id not in gymnax.registered_envs:
        raise unknown("gymnax environment", env_id, gymnax.registered_envs)
    return gymnax.make(env_id)


def _from_brax(name: str) -> Any:
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # MJX lists the backends that it lacks
            from brax import envs
    except ImportError as error:
        raise missing_extra(f"brax:{name}", "brax", error) from error

    if name not in envs._envs:
        raise unknown("Brax environment", name, envs._envs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Brax System")  # a notice that it is no longer developed
        return envs.get_environment(name)
