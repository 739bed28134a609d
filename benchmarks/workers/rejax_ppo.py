"""Time rejax's PPO on our Pointmass, observed by its state."""

from typing import Any

import jax
import jax.numpy as jnp
from rejax import PPO

from benchmarks.workers.scanned_training import annealed, staggered, time_updates
from benchmarks.workers.timing import serve, versions
from envs_jax.pointmass import PointmassParams
from envs_jax.registry import GymnaxEnv

LEARNING_RATE = (
    3e-3  # annealed: a constant rate outgrows the action noise, and the policy collapses
)
SETTINGS = {"gamma": 0.8, "max_grad_norm": 0.5, "ent_coef": 0.0}


class TalliedPointmass(GymnaxEnv):
    """Its state is Pointmass's and the sum of the rewards, since rejax hands none back."""

    def reset(self, key: jax.Array, params: Any) -> tuple:
        key, stagger_key = jax.random.split(key)
        observation, state = super().reset(key, params)
        return observation, (staggered(state, stagger_key, params), jnp.float32(0))

    def step(self, key: jax.Array, tallied: tuple, action: jax.Array, params: Any) -> tuple:
        state, earned = tallied
        seen, state, reward, terminated, truncated, info = super().step(key, state, action, params)
        return seen, (state, earned + reward), reward, terminated | truncated, info


def measure(config: dict[str, Any], rounds: int | None) -> dict[str, Any]:
    ppo = PPO.create(
        env=TalliedPointmass("rwo/Pointmass-v0"),
        env_params=PointmassParams(max_steps_in_episode=config["episode_steps"]),
        agent_kwargs={
            "hidden_layer_sizes": (config["encoder_size"], config["hidden_size"]),
            "activation": "tanh",
        },
        num_envs=config["envs"],
        num_steps=config["window"],
        num_epochs=config["epochs"],
        num_minibatches=config["minibatches"],
        learning_rate=annealed(LEARNING_RATE, config),
        **SETTINGS,
    )

    def update(state: Any) -> tuple[Any, jax.Array]:
        state = ppo.train_iteration(state)  # rejax's `train` would add evaluations
        env_state, earned = state.env_state
        state = state.replace(env_state=(env_state, jnp.zeros_like(earned)))
        return state, earned / config["window"]

    timings = time_updates(ppo.init_state, update, config, rounds)
    return timings | {"versions": versions("rejax", "jax")}


if __name__ == "__main__":
    serve(measure)
