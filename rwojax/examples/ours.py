"""Our own environments, handed over as a user's: with no features, controller or recipe."""

from typing import Any

import envs_jax


def pointmass_6d() -> tuple[Any, Any]:
    return envs_jax.make("rwo/Pointmass-v0", dimensions=6)


def car() -> tuple[Any, Any]:
    return envs_jax.make("rwo/CarRacing-v0")


def cartpole() -> tuple[Any, Any]:
    return envs_jax.make("rwo/Cartpole-v0")
