"""Small JAX tasks in the forms that users bring."""

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces


@struct.dataclass
class State(environment.EnvState):
    offset: jax.Array


class Homing(environment.Environment):
    """Each step pays 1, less a little for the distance, so a return tells an episode's length."""

    default_params = environment.EnvParams(max_steps_in_episode=1000)

    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (2,))

    def reset_env(self, key, params):
        state = State(0, jax.random.uniform(key, (2,), minval=-1))
        return state.offset, state

    def step_env(self, key, state, action, params):
        state = State(state.time + 1, state.offset + 0.2 * action)
        return state.offset, state, self.pay(state), False, {}

    def pay(self, state):
        return 1 - 0.001 * jnp.linalg.norm(state.offset)


class OwnLimit(Homing):
    def is_truncated(self, state, params):
        return state.time >= 20


class LateNan(Homing):
    """Its reward is not a number very near the goal, where only a trained policy gets."""

    default_params = environment.EnvParams(max_steps_in_episode=50)

    def pay(self, state):
        return -jnp.sqrt(jnp.linalg.norm(state.offset) - 0.001)


def _brax(episode_length):
    from brax import envs

    class Drift(envs.Env):
        observation_size, action_size, backend = 2, 2, "none"

        def reset(self, rng):
            offset = jax.random.uniform(rng, (2,), minval=-1)
            return envs.State(offset, offset, jnp.zeros(()), jnp.zeros(()))

        def step(self, state, action):
            offset = state.pipeline_state + 0.2 * action
            reward = 1 - 0.001 * jnp.linalg.norm(offset)
            return state.replace(pipeline_state=offset, obs=offset, reward=reward)

    envs.register_environment("drift", Drift)
    return envs.create("drift", episode_length=episode_length)


def homing():
    return Homing()


def own_limit():
    return OwnLimit()


def late_nan():
    return LateNan()


def brax_long():
    return _brax(3000)


def brax_short():
    from brax import envs

    return envs.create("reacher", episode_length=50)


def double_precision():
    jax.config.update("jax_enable_x64", True)
    return Homing(), environment.EnvParams(max_steps_in_episode=50)
