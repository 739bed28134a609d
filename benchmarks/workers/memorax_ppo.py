"""Time memorax's recurrent PPO on the reference workload.

Its PPO trains two separate networks, so the actor and the critic each have an LSTM.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from memorax.algorithms import PPO, PPOConfig
from memorax.networks import MLP, RNN, Network, SequenceModelWrapper, Stack, heads

from benchmarks.workers.scanned_training import annealed, staggered, time_updates
from benchmarks.workers.timing import serve, versions
from envs_jax.pointmass import PointmassParams
from envs_jax.registry import GymnaxEnv

LEARNING_RATE, MAX_GRAD_NORM = 3e-3, 0.5
SETTINGS = {
    "gamma": 0.8,
    "gae_lambda": 0.95,
    "clip_coef": 0.2,
    "clip_vloss": False,
    "normalize_advantage": True,
    "ent_coef": 0.0,
    "vf_coef": 1.0,
}


class RewardPointmass(GymnaxEnv):
    """Observed as the last reward and action, which are zeros when an episode starts."""

    def reset(self, key: jax.Array, params: Any) -> tuple:
        key, stagger_key = jax.random.split(key)
        _, state = super().reset(key, params)
        return jnp.zeros(1 + self.num_actions), staggered(state, stagger_key, params)

    def step(self, key: jax.Array, state: Any, action: jax.Array, params: Any) -> tuple:
        _, state, reward, terminated, truncated, _ = super().step(key, state, action, params)
        done = terminated | truncated
        seen = jnp.where(done, 0.0, jnp.append(reward, jnp.clip(action, -1, 1)))
        return seen, state, reward, done, {}


def _network(config: dict[str, Any], head: nn.Module) -> Network:
    memory = RNN(cell=nn.OptimizedLSTMCell(config["memory_size"]))
    hidden = SequenceModelWrapper(MLP(config["hidden_size"], activation=jnp.tanh))
    return Network(torso=Stack((memory, hidden)), head=head)


def measure(config: dict[str, Any], rounds: int | None) -> dict[str, Any]:
    sizes = PPOConfig(
        name="reference",
        num_envs=config["envs"],
        num_eval_envs=0,
        num_steps=config["window"],
        update_epochs=config["epochs"],
        num_minibatches=config["minibatches"],
        **SETTINGS,
    )
    optimiser = optax.chain(
        optax.clip_by_global_norm(MAX_GRAD_NORM),
        optax.adam(annealed(LEARNING_RATE, config), eps=1e-5),
    )
    env = RewardPointmass("rwo/Pointmass-v0")
    policy = heads.Gaussian(env.num_actions, kernel_init=nn.initializers.normal(1e-3))
    ppo = PPO(
        cfg=sizes,
        env=env,
        env_params=PointmassParams(max_steps_in_episode=config["episode_steps"]),
        actor_network=_network(config, policy),
        critic_network=_network(config, heads.VNetwork()),
        actor_optimizer=optimiser,
        critic_optimizer=optimiser,
    )

    def update(carried: tuple) -> tuple[tuple, jax.Array]:
        key, state, steps = ppo.train(*carried, sizes.batch_size)
        return (key, state), steps.reward.mean()

    timings = time_updates(ppo.init, update, config, rounds)
    return timings | {"versions": versions("memorax", "jax")}


if __name__ == "__main__":
    serve(measure)
