"""A loss of your own, with an Optax optimiser: a penalty that keeps the memory steady.

python examples/extra_loss.py
rwo train pointmass --set extra_loss=examples.extra_loss:memory_change
"""

from typing import Any

import jax
import jax.numpy as jnp
import optax

import rwojax
from rwojax.rl import Outputs, Trajectory

WEIGHT = 0.1


def memory_change(outputs: Outputs, trajectory: Trajectory) -> jax.Array:
    """The mean squared change of the hidden state [T, N, H] from one step to the next."""
    change = jnp.square(jnp.diff(outputs.hidden, axis=0)).mean(axis=-1)
    same_episode = ~trajectory.done[:-1]
    return WEIGHT * (change * same_episode).mean()


def main(**settings: Any) -> list[dict]:
    """Returns the rows of metrics, in which the loss appears as `extra_loss`."""
    rows: list[dict] = []
    rwojax.train(
        "pointmass",
        extra_loss=memory_change,
        optimiser=optax.adamw(3e-3),
        callback=rows.append,
        **settings,
    )
    return rows


if __name__ == "__main__":
    last = main()[-1]
    print(f"Return {last['validation_return']:.1f}, extra loss {last['extra_loss']:.2g}.")
