"""Another library's trainer on our observation: Brax's random search (ARS), on Pointmass."""

from typing import Any

import jax
import jax.numpy as jnp
from brax import envs
from brax.training.agents.ars import train as ars

import envs_jax
import rwojax


def features(xp: Any, history: Any) -> Any:
    """The reward, and the last two moves. The newer is also multiplied by the change it made."""
    change = xp.tanh(10 * (history.reward - history.earlier_reward))[..., None]
    parts = history.reward[..., None], change, change * history.move
    first = xp.asarray(history.steps == 0, xp.float32)[..., None]
    return xp.concatenate([*parts, history.move, history.earlier_move, first], axis=-1)


class ForBrax(envs.Env):
    """A gymnax environment behind Brax's interface. It starts new episodes by itself."""

    backend, action_size, observation_size = "gymnax", 2, 9

    def __init__(self) -> None:
        pair = envs_jax.make("rwo/Pointmass-v0")
        self._env, self._params = rwojax.reward_only(pair, features=features)

    def reset(self, rng: jax.Array) -> envs.State:
        observation, state = self._env.reset(rng, self._params)
        return envs.State(state, observation, jnp.zeros(()), jnp.zeros(()), info={"rng": rng})

    def step(self, state: envs.State, action: jax.Array) -> envs.State:
        rng, key = jax.random.split(state.info["rng"])
        observation, inner, reward, *_ = self._env.step(
            key, state.pipeline_state, action, self._params
        )
        info = state.info | {"rng": rng}
        return state.replace(pipeline_state=inner, obs=observation, reward=reward, info=info)


def main(steps: int = 2_000_000) -> float:
    """Its policy is linear and has no memory, so the features must hold all that it needs."""
    rates = {"step_size": 0.05, "exploration_noise_std": 0.1}
    metrics = ars.train(ForBrax(), num_timesteps=steps, episode_length=100, **rates)[2]
    return float(metrics["eval/episode_reward"])


if __name__ == "__main__":
    print(f"Brax's ARS scores {main():.1f} from rewards alone.")
