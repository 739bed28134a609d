"""Time rejax's PPO on our Pointmass, observed by its state."""

from typing import Any

import jax
import jax.numpy as jnp
from rejax import PPO

from benchmarks.workers.scanned_training import time_updates
from benchmarks.workers.timing import serve, versions
from envs_jax.pointmass import Pointmass, PointmassParams


class FiveValuePointmass(Pointmass):
    """rejax expects the one `done` flag of gymnax before version 1."""

    def step(self, *arguments: Any) -> tuple:
        observation, state, reward, terminated, truncated, info = super().step(*arguments)
        return observation, state, reward, terminated | truncated, info


def measure(config: dict[str, Any], rounds: int | None) -> dict[str, Any]:
    ppo = PPO.create(
        env=FiveValuePointmass(),
        env_params=PointmassParams(max_steps_in_episode=config["episode_steps"]),
        agent_kwargs={
            "hidden_layer_sizes": (config["encoder_size"], config["hidden_size"]),
            "activation": "tanh",
        },
        num_envs=config["envs"],
        num_steps=config["window"],
        num_epochs=config["epochs"],
        num_minibatches=config["minibatches"],
        learning_rate=config["learning_rate"],
        max_grad_norm=config["max_grad_norm"],
        gamma=config["discount"],
        gae_lambda=config["gae_lambda"],
        clip_eps=config["clip_range"],
        ent_coef=config["entropy_weight"],
    )

    def update(state: Any) -> tuple[Any, jax.Array]:
        # rejax's `train` would add evaluations. It keeps no rewards, but the last step's follows
        # from the observation.
        state = ppo.train_iteration(state)
        return state, jnp.exp(-jnp.linalg.norm(state.last_obs, axis=-1)).mean()

    timings = time_updates(ppo.init_state, update, config, rounds)
    return timings | {"versions": versions("rejax", "jax")}


if __name__ == "__main__":
    serve(measure)
