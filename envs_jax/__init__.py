"""Pure JAX environments: Pointmass, Cartpole and 2D car racing.

Importing this package imports no JAX, so that host simulators can share its rules.
"""

from typing import Any

from envs_jax.imports import deferred

__all__ = ["make", "register"]


def register() -> None:
    """Add every environment to gymnax's registry. Calling it again changes nothing."""
    with deferred("seaborn"):  # with SciPy and pandas, over a second, and only to draw Pong
        import gymnax

    from envs_jax.car.env import CarRacing
    from envs_jax.cartpole import Cartpole, CartpoleSwingup
    from envs_jax.pointmass import Pointmass

    factories = {
        "rwo/Pointmass-v0": Pointmass,
        "rwo/Cartpole-v0": Cartpole,
        "rwo/CartpoleSwingup-v0": CartpoleSwingup,
        "rwo/CarRacing-v0": CarRacing,
    }
    for env_id, factory in factories.items():
        if env_id not in gymnax.registered_envs:
            gymnax.register(env_id, factory)


def make(env_id: str, **kwargs: Any) -> tuple[Any, Any]:
    """Register the environments, then return `gymnax.make`'s environment and parameters."""
    register()
    import gymnax

    return gymnax.make(env_id, **kwargs)
